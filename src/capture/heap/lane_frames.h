#pragma once

#include "capture/heap/lane_reader.h"
#include "ingest/ingest.h"

namespace cairn {

// An interpreter's frames of the thread that writes to one lane. The shim sends them only as they
// change.
class LaneFrames {
 public:
  using MergedStacks = absl::flat_hash_map<uint64_t, StackId>;  // By KeyOf.

  explicit LaneFrames(Ingest& ingest)
      : ingest_(ingest), reader_(ingest.interpreters().NewReaders(1)) {}
  LaneFrames(const LaneFrames&) = delete;
  ~LaneFrames() { ingest_.interpreters().ForgetReader(reader_); }

  // For the three types of record that only a process with an interpreter sends.
  void Take(const heap::Record& record, std::span<const uint64_t> words, TaskId task);
  // The last walked stack has been put in this slot.
  void NoteSlot(uint16_t slot) { slot_starts_[slot] = starts_; }

  // Null if the thread has no frames now.
  std::shared_ptr<RuntimeStack> ForHandOver(TaskId task);
  // `native` is the stack in that slot, or with kStackSlots, the last walked one.
  StackId Merge(StackId native, uint16_t slot, TaskId task, MergedStacks& merged) {
    if (!stack_) return native;
    auto& [key, stack] = last_merged_[std::min(slot, heap::kStackSlots)];
    if (key == KeyOf(native)) return stack;
    key = KeyOf(native);
    const auto found = merged.find(key);
    return stack = found != merged.end() ? found->second : MergeAnew(native, slot, task, merged);
  }
  // For a new segment, in which stacks have other IDs.
  void ForgetMerged() { last_merged_ = {}; }

 private:
  uint64_t KeyOf(StackId native) const {
    return hash_ ^
           (uint64_t{native} << 32 | static_cast<uint32_t>(top_ != nullptr ? top_->position : 0));
  }
  void Decode(std::span<const uint64_t> section, TaskId task);
  StackId MergeAnew(StackId native, uint16_t slot, TaskId task, MergedStacks& merged);

  Ingest& ingest_;
  uint64_t reader_;
  std::vector<uint64_t> pieces_;
  std::shared_ptr<RuntimeStack> stack_;
  RuntimeFrame* top_ = nullptr;
  uint64_t hash_ = 0;  // Of all but the top's position.
  std::array<std::pair<uint64_t, StackId>, heap::kStackSlots + 1> last_merged_{};  // By slot.
  // Outermost first.
  std::vector<uint64_t> starts_;
  std::array<std::vector<uint64_t>, heap::kStackSlots> slot_starts_;
};

// What the shim needs to know of the process's runtimes.
heap::InterpreterOffer OfferOf(const ProcessState& process);

}  // namespace cairn
