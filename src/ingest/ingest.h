#pragma once

#include "ingest/frame_namer.h"
#include "ingest/records.h"
#include "ingest/runtimes/interpreters.h"
#include "ingest/stacks/stack_resolver.h"
#include "ingest/task_table.h"
#include "profile/losses.h"

namespace cairn {

struct IngestOptions : MachineOptions {
  // For walks, checks and audits. With none, each stack is done before the call that gave it
  // returns.
  size_t most_workers = 0;
  WalkLimits walk_limits;
  bool command_lines = true;    // Otherwise no capture reads them.
  bool runtime_frames = false;  // Whether to follow interpreters.
};

// Replays raw records into the open segment of a profile. They come in time order, give or take
// kMappingHistory. One thread owns it at a time: in a recording, the replay thread.
class Ingest {
 public:
  Ingest(ProfileBuilder& builder, const IngestOptions& options);

  ProfileBuilder& builder() { return builder_; }
  BinaryCatalog& binaries() { return binaries_; }
  Interpreters& interpreters() { return interpreters_; }
  RuntimeFrames& runtime_frames() { return stacks_.runtime_frames(); }
  const IngestOptions& options() const { return options_; }
  // Called when a process maps a binary that has spans. It may be empty.
  std::function<void(uint32_t pid, const BinaryMapping&)> on_span_binary;
  // Any thread may ask.
  Nanoseconds last_in_generated_code() const { return stacks_.last_in_generated_code(); }
  Nanoseconds last_unsure_of_code() const { return stacks_.last_unsure_of_code(); }

  // Event times are stored as the time since this moment.
  void SetStart(Nanoseconds start) { start_ = start; }
  Nanoseconds start() const { return start_; }
  Nanoseconds SinceStart(Nanoseconds time) const { return time > start_ ? time - start_ : 0; }

  // For the draining thread. It keeps the file at hand, which may be deleted before the replay.
  void Expect(const MapRecord& record);
  void Add(const MapRecord& record);
  void Add(const GapRecord& record) { gap_end_ = std::max(gap_end_, record.until); }
  void Add(const MoveRecord& record);
  // Its mappings are not trusted until they have been read again.
  void NoteUnseenChange(uint32_t pid, Nanoseconds time, StackEnd cause);
  // For a capture that sends no MoveRecord. The mappings of a process that has events are then
  // compared with its own list. Call it before any record is drained.
  void LookForUnseenChanges() { looks_for_changes_ = true; }
  void Add(const ForkRecord& record);
  void Add(const NameRecord& record);
  void Add(const ExitRecord& record) { tasks_.Add(record); }
  void Add(const DetailsRecord& record) { tasks_.Add(record); }

  ThreadState& StateOf(TaskId task) { return tasks_.Find(task); }
  ThreadKey ThreadOf(TaskId task) { return ThreadKey(tasks_.Find(task).recorded); }
  std::vector<const Process*> ListProcesses() const { return tasks_.ListProcesses(); }
  // For a thread outside the PID namespace.
  ThreadKey AddOutsider(const std::string& name) { return tasks_.AddOutsider(name); }
  bool UsesLabels(TaskId task, Nanoseconds time) {
    return tasks_.Find(task).process->code.SnapshotAt(time)->has_labels();
  }

  StackKey StackOf(const StackRecord& record) { return StackOf(record, tasks_.Find(record.task)); }
  // An event to be added later, with AddKeyedEvent.
  KeyedEvent EventOf(const StackRecord& record, uint32_t cpu);
  // For callers whose next step depends on the stack. Its ID is good until the next segment starts.
  StackId StackNow(const StackRecord& record);
  // The same for the shim, which lists its process's mappings itself, so that lost mapping events
  // do not affect it.
  StackId StackOfShim(const StackRecord& record) {
    return stacks_.ResolveNow(record, tasks_.Find(record.task));
  }

  // The record's thread leaves its CPU, or was found blocked. Arrive is for when it has one again.
  Departure Depart(const StackRecord& record);
  static void Arrive(ThreadState& thread);

  void AddEvent(KindId kind, const StackRecord& record, uint32_t cpu,
                std::span<const int64_t> values);
  void AddLoss(KindId kind, Nanoseconds time, uint64_t count) {
    builder_.AddLoss({kind, SinceStart(time), count});
  }
  void AddLoss(const losses::Kind& kind, uint64_t count);

  // All records up to `time` have been given. Takes in what the workers have done, forgets tasks
  // that have ended, and names the frames of the binaries that are evicted.
  void Advance(Nanoseconds time);
  // Waits until every stack is done, and every event that waited for one has been added.
  void AwaitStacks() { stacks_.Settle(); }
  // Ends the walkers' threads. Stacks that are not done by then never will be.
  void StopWalking() { stacks_.Stop(); }

  // Waits until the builder has every event, and every frame has its names. No record may follow.
  void Finish();

  // Whether frames of generated code may stay without lines, in the hope of a later perf map.
  enum class Naming : uint8_t { kMayRetry, kFinal };
  // A segment is sealed in three steps. The first names its frames in the background.
  void StartNaming(Naming naming = Naming::kMayRetry);
  bool IsNaming() const { return !namer_.HasStoredUpTo(last_awaited_naming_); }
  // The second waits for the walks under way, and returns false if they take longer than
  // `patience`. It then waits as long for the names of the frames that have come since the first.
  bool TryCompleteSegment(Nanoseconds patience, Naming naming = Naming::kMayRetry);
  // The third, once the builder's last part is taken, empties the builder. Frames that still lack
  // names are copied into the new segment and named there; a reader joins the two by address.
  void StartSegment();
  // For those who keep too many stacks to hold a key for each. `carry` must copy or forget each
  // ID, and must stay callable for as long as segments are started.
  void OnNewSegment(std::function<void(ProfileCopier&)> carry) {
    carriers_.push_back(std::move(carry));
  }
  // How many of the segment's modules have had their binary evicted.
  size_t closed_modules() const { return frames_.closed_modules(); }

 private:
  void Map(const MapRecord& record, ProcessState& process);
  void ApplyDueReading(ProcessState& process, Nanoseconds time);
  // The record itself, or one without the frames that may be wrong. That lasts until the next call.
  const StackRecord& Trusted(const StackRecord& record, ThreadState& thread);
  StackKey StackOf(const StackRecord& record, ThreadState& thread);
  StackKey Hold(std::variant<StackId, StackKey> stack, ThreadState& thread);
  void Name(FrameTable::Unnamed unnamed);

  ProfileBuilder& builder_;
  const IngestOptions options_;
  HeldStacks held_;
  BinaryCatalog binaries_;
  TaskTable tasks_;
  Interpreters interpreters_;
  FrameTable frames_;
  FrameNamer namer_;
  StackResolver stacks_;
  std::vector<std::function<void(ProfileCopier&)>> carriers_;
  ComingMappings coming_;
  StackRecord shortened_;
  Nanoseconds start_ = 0;
  Nanoseconds gap_end_ = 0;
  bool looks_for_changes_ = false;
  Nanoseconds last_sweep_ = 0;
  uint64_t last_awaited_naming_ = 0;
};

// The tables of one fast walker, which are kept up to date for as long as this exists.
class WalkerTables {
 public:
  WalkerTables(Ingest& ingest, cairn_fast_tables& memory,
               uint32_t entry_count = CAIRN_FAST_ENTRIES);
  // Jobs point at the tables, so this stops the walking.
  ~WalkerTables();

  FastTables& get() { return tables_; }

 private:
  Ingest& ingest_;
  FastTables tables_;
};

}  // namespace cairn
