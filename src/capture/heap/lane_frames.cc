#include "capture/heap/lane_frames.h"

#include <absl/hash/hash.h>

#include "unwind/fast/fast_walk_state.h"

namespace cairn {

void LaneFrames::Take(const heap::Record& record, std::span<const uint64_t> words, TaskId task) {
  if (record.type == heap::RecordType::kSectionStep) {
    if (top_ != nullptr) top_->position = static_cast<int32_t>(record.bytes);
  } else if (record.type == heap::RecordType::kFrameStarts) {
    starts_.resize(std::min<size_t>(record.kept, CAIRN_FAST_MAX_DEPTH));
    starts_.insert(starts_.end(), words.begin(), words.end());
  } else if (record.bytes <= CAIRN_READING_MOST_WORDS && record.address <= record.bytes) {
    // The lane's memory can change as it is read, so even a single piece is copied.
    pieces_.resize(record.address);
    pieces_.insert(pieces_.end(), words.begin(), words.end());
    if (pieces_.size() == record.bytes) Decode(pieces_, task);
  }
}

void LaneFrames::Decode(std::span<const uint64_t> section, TaskId task) {
  stack_ = section.empty()
               ? nullptr
               : ingest_.interpreters().Decode(reader_, section, ingest_.StateOf(task), Now());
  top_ = nullptr;
  hash_ = 0;
  if (!stack_) return;
  if (stack_->placer) hash_ = absl::HashOf(absl::MakeSpan(section.data(), section.size()));
  if (!stack_->thread_name.empty()) ingest_.interpreters().Adopt(*stack_, ingest_.StateOf(task));
  for (RuntimeStack::Group& group : stack_->groups) {
    hash_ = absl::HashOf(hash_, group.anchor.value_or(ProcessAddress()), group.is_cut,
                         group.is_of_loop);
    for (RuntimeFrame& frame : group.frames) {
      hash_ = absl::HashOf(hash_, frame.function->identity, top_ != nullptr ? frame.position : 0);
      if (top_ == nullptr) top_ = &frame;
    }
  }
}

std::shared_ptr<RuntimeStack> LaneFrames::ForHandOver(TaskId task) {
  return stack_ && ingest_.interpreters().Adopt(*stack_, ingest_.StateOf(task)) ? stack_ : nullptr;
}

StackId LaneFrames::MergeAnew(StackId native, uint16_t slot, TaskId task, MergedStacks& merged) {
  constexpr size_t kMostMerged = 900'000;
  if (!ForHandOver(task)) return native;
  const std::vector<uint64_t>& starts = slot < heap::kStackSlots ? slot_starts_[slot] : starts_;
  stack_->frame_starts = std::vector<ProcessAddress>(starts.rbegin(), starts.rend());
  if (merged.size() == kMostMerged) merged.clear();
  return merged[KeyOf(native)] = ingest_.runtime_frames().Insert(native, *stack_);
}

heap::InterpreterOffer OfferOf(const ProcessState& process) {
  const uint64_t always_waits = process.java && process.java->jvm ? 1 : 0;
  const Interpreter* interpreter = process.interpreter.get();
  if (interpreter == nullptr) return {.always_waits = always_waits};
  return {interpreter->description,          interpreter->code.start.value,
          interpreter->code.end.value,       interpreter->find_own_thread.value,
          interpreter->name_allocator.value, always_waits};
}

}  // namespace cairn
