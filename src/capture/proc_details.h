#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <deque>

#include "base/file_descriptor.h"
#include "capture/record_queue.h"
#include "capture/target.h"
#include "ingest/process_details.h"

namespace cairn {

// What /proc says now about the process that had this ID at time `seen`. Absent if it is gone, even
// if a newer process has its ID. It may have called exec since then.
std::optional<DetailsRecord> ReadProcDetails(uint32_t pid, Nanoseconds seen, bool command_line);

// Reads from /proc the details of the processes that were running at the start, and of new ones.
//
// A reading comes some time after the fork or exec that asked for it, so it might show a later
// program. The kernel reports an exec before /proc shows the new arguments. So each reading is
// delivered at the time at which it ended, and counts only if no further exec or exit of that
// process was delivered before it. The replay thread does the reading.
class ProcDetailsSource : public RecordSource {
 public:
  struct Options {
    bool command_lines = true;
    bool new_processes = true;  // Otherwise the kernel capture describes them.
  };

  ProcDetailsSource(const Target& target, FollowedTasks& followed, Options options,
                    std::function<void(const DetailsRecord&)> deliver);

  std::vector<int> PatientDescriptors() const override { return {timer_.get()}; }
  void Stop() override { stopped_ = true; }
  void Drain(RecordQueue& queue) override;
  void BeginBatch() override;
  void DeliverUpTo(Nanoseconds time) override;

 private:
  struct Request {
    uint32_t pid = 0;
    Nanoseconds time = 0;
    bool after_exec = false;
  };

  void Ask(const Request& request);
  bool IsCurrent(const Request& request) const;
  void Read(const Request& request);
  void WakeSoon();

  const FollowedTasks& followed_;
  Options options_;
  std::function<void(const DetailsRecord&)> deliver_;
  bool must_list_running_;
  std::atomic<bool> stopped_ = false;  // An exec would then go unreported.
  FileDescriptor timer_;
  // By process, the time of its latest request, until that is answered or the process exits.
  absl::flat_hash_map<uint32_t, Nanoseconds> open_;
  std::deque<Request> unread_;
  std::deque<std::pair<Request, DetailsRecord>> undelivered_;  // In time order.
};

}  // namespace cairn
