#pragma once

#include <memory>
#include <vector>

#include "capture/cpu_watch.h"
#include "capture/events/tracer.h"
#include "capture/recorder.h"
#include "capture/replay_thread.h"
#include "capture/resident_memory.h"

namespace cairn {

class HeapCapture;
class ShimSession;

// The path of one recording's records, from the kernel's rings to its keeper. Its caller is the
// draining thread, which only copies records out of the rings and puts them in order. The replay
// thread does the rest, and hands what is slow to workers.
class Session {
 public:
  // Throws an Error if the events cannot be recorded. `command_pid` is zero if there is none.
  Session(const RecordOptions& options, Target target, uint32_t command_pid, ShimSession* shim,
          OutputFile* output);
  ~Session();

  // One of these becomes readable when Pump should be called soon. The patient ones need not be
  // watched while Pump has given a time.
  std::vector<int> Descriptors() const;
  std::vector<int> PatientDescriptors() const;

  // Tasks and mappings are followed from the first call, and events are recorded from the second.
  void FollowTasks();
  void StartEvents(bool tasks_are_running);
  std::optional<Nanoseconds> start() const { return start_; }

  // Drains the rings, and passes on the records up to `now`, unless it has only just passed on
  // some. Returns the time by which it must be called again, or else kEndOfTime.
  Nanoseconds Pump(Nanoseconds now);
  // Records the CPUs that have come online too. If there are any, the descriptors change.
  bool AddNewCpus();
  bool holds_command() const { return holds_command_; }
  // Lets it go on, if it is the capture that has stopped it.
  void NoteCommandStopped();
  // Has the keeper flush the records that were passed on, and the progress reported.
  void Flush();
  // The call runs on the replay thread, after those records.
  void Tell(std::function<void(Keeper&)> call);
  bool KeeperWantsToEnd() const { return keeper_->WantsToEnd(); }
  // `command_cpu` is the CPU time of the command, if the samples cover just that.
  RecordTotals Finish(std::optional<Nanoseconds> command_cpu);

 private:
  std::unique_ptr<RecordSource> OpenCapture(Target target);
  std::unique_ptr<RecordSource> OpenProcDetails(const Target& target);

  // Replays all records up to now, and leaves the replay thread idle.
  void CatchUp();
  std::vector<TaskId> ListRecordedTasks() const;

  // On the replay thread.
  void Replay(const RecordBatch& batch);
  void AdviseOnSpans(const BinaryMapping& mapping);

  const RecordOptions& options_;
  CpuWatch cpus_;
  // These two change only while nothing is being replayed.
  std::optional<Nanoseconds> start_;
  Nanoseconds end_ = kEndOfTime;

  // The replay thread's.
  ProfileBuilder builder_;
  Ingest ingest_;
  FollowedTasks followed_;
  Tracefs tracefs_;
  TraceContext context_;
  std::vector<std::unique_ptr<Tracer>> tracers_;
  HeapCapture* heap_ = nullptr;  // One of the tracers.
  DeferredProcesses deferred_;
  bool has_advised_on_spans_ = false;
  std::unique_ptr<Keeper> keeper_;

  std::vector<std::unique_ptr<RecordSource>> sources_;
  RecordSource* task_watcher_ = nullptr;  // Null if the heap shim is all that is needed.
  bool holds_command_ = false;
  RecordQueue queue_;
  const Nanoseconds batch_interval_;
  Nanoseconds next_batch_ = 0;
  bool is_busy_ = false;  // Records come faster than batches go.
  MemoryShedder shedder_;
  std::optional<ReplayThread> replay_;  // It uses all of the above, so it must end first.
};

}  // namespace cairn
