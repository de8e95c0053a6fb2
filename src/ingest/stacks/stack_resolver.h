#pragma once

#include "ingest/runtimes/label_frames.h"
#include "ingest/runtimes/runtime_frames.h"
#include "ingest/segments/keys.h"
#include "ingest/task_table.h"
#include "machine/walks/hot_code_auditor.h"

namespace cairn {

// Turns raw stacks into interned ones. A stack whose frames and calls have all been seen takes only
// look-ups. Any other needs the rules of its binaries, and becomes a StackJob. The replay thread
// owns it.
class StackResolver {
 public:
  StackResolver(ProfileBuilder& builder, BinaryCatalog& binaries, FrameTable& frames,
                HeldStacks& held, size_t most_workers, WalkLimits limits);

  // Does any job on this thread, and leaves the stack in the thread's RecentStack.
  StackId ResolveNow(const StackRecord& record, ThreadState& thread);
  // Leaves any job to a worker, and then returns a key.
  std::variant<StackId, StackKey> Resolve(const StackRecord& record, ThreadState& thread);
  RuntimeFrames& runtime_frames() { return runtime_frames_; }
  // The time of the last hand-over with generated code in it. Any thread may ask.
  Nanoseconds last_in_generated_code() const { return last_in_generated_code_; }
  // The same for one that broke there, because the code had not been read in time.
  Nanoseconds last_unsure_of_code() const { return last_unsure_of_code_; }

  // Hands out jobs and audits, and interns the stacks that are done.
  void Advance(Nanoseconds time);
  // Waits until every key is ready.
  void Settle() { walks_.Settle(); }
  bool SettleWithin(Nanoseconds patience) { return walks_.SettleWithin(patience); }
  void Stop() {
    auditor_.DropRequests();
    walks_.Stop();
  }
  void StartSegment();

 private:
  struct PendingStack;
  using Level = RecentStack::Level;

  // If it returns nothing, it has filled the job but for its frames. Those are in shared_ and
  // fresh_.
  std::optional<StackId> TryLookUps(const StackRecord& record, ThreadState& thread, StackJob& job);
  Level Place(uint64_t packed, const ProcessCode& code, Nanoseconds time);
  void LookUp(Level& level, uint64_t packed, std::optional<FrameId> caller,
              bool has_unchecked_call);
  void GiveAllFrames(const RecentStack& recent, StackJob& job) const;
  bool GiveNewFrames(RecentStack& recent, PendingStack& job);
  void Fulfil(PendingStack& job);
  StackId FinishJob(const StackJob& job, std::span<const uint64_t> kernel, RecentStack& recent);
  StackId Intern(size_t kept, std::span<const uint64_t> kernel, StackEnd end, Nanoseconds time,
                 RecentStack& recent);
  void AuditIfHot(const Level& leaf, Nanoseconds time);

  ProfileBuilder& builder_;
  BinaryCatalog& binaries_;
  FrameTable& frames_;
  HeldStacks& held_;
  LabelFrames labels_;
  RuntimeFrames runtime_frames_;
  const bool has_workers_;
  std::atomic<Nanoseconds> last_in_generated_code_ = 0;
  std::atomic<Nanoseconds> last_unsure_of_code_ = 0;
  std::vector<uint64_t> packed_chain_;
  // The stack in hand: so many frames of the thread's recent stack, and then these.
  size_t shared_ = 0;
  std::vector<Level> fresh_;
  RecentStack partial_;               // For finishing a job that has only a stack's inner frames.
  std::vector<uint8_t> leaf_counts_;  // By FrameId.
  HotCodeAuditor auditor_;
  WalkQueue walks_;
};

}  // namespace cairn
