#pragma once

#include <memory>
#include <vector>

#include "capture/events/tracer.h"
#include "capture/output_file.h"
#include "capture/record_queue.h"
#include "capture/recorder.h"
#include "profile/writer.h"

namespace cairn {

class HeapCapture;
class ShimSession;

// The path of one recording's records, from the kernel's rings to the file.
class Session {
 public:
  // Throws an Error if the events cannot be recorded.
  Session(const RecordOptions& options, const Target& target, ShimSession* shim,
          OutputFile& output);
  ~Session();

  ProfileBuilder& builder() { return builder_; }
  // One of these becomes readable when Pump should be called soon.
  std::vector<int> Descriptors() const;

  // Tasks and mappings are followed from the first call, and events are recorded from the second.
  void FollowTasks();
  void StartEvents(bool tasks_are_running);
  std::optional<Nanoseconds> start() const { return start_; }

  // Takes in the records up to `now`. Returns whether some were left in the rings.
  bool Pump(Nanoseconds now);
  // Writes what has been taken in.
  const RecordTotals& Flush(Nanoseconds now);
  RecordTotals Finish();

 private:
  std::unique_ptr<RecordSource> OpenCapture(Target target);
  std::unique_ptr<RecordSource> OpenProcDetails(const Target& target);

  const RecordOptions& options_;
  OutputFile& output_;
  ProfileBuilder builder_;
  Ingest ingest_;
  ProfileWriter writer_;
  FollowedTasks followed_;
  Tracefs tracefs_;
  TraceContext context_;
  std::vector<std::unique_ptr<Tracer>> tracers_;
  std::unique_ptr<HeapCapture> heap_;
  // The task watcher is first. There are none if the heap shim is all that is needed.
  std::vector<std::unique_ptr<RecordSource>> sources_;
  RecordQueue queue_;
  std::optional<Nanoseconds> start_;
  RecordTotals totals_;
};

}  // namespace cairn
