#include "shim/walker.h"

#include <algorithm>

#define CAIRN_FAST_STEPS_IN_CALL 1
#define cairn_fast_read cairn::heap::Walker::Read  // NOLINT(readability-identifier-naming)
#include "unwind/fast/fast_walker.h"

namespace cairn::heap {

Walker::Slot Walker::empty_slots[kStackSlots];

void Walker::Start(uint64_t stack_top, bool is_initial) {
  if (slots_ == nullptr) {
    slots_ = empty_slots;
    UseMemory(first_memory_, kFirstDepthLimit);
  }
  Forget();
  stack_.Start(stack_top, is_initial);
}

void Walker::UseMemory(void* memory, uint32_t depth_limit) {
  const size_t levels = size_t{2} * depth_limit;
  levels_ = static_cast<Level*>(memory);
  levels_end_ = levels_ + levels;
  words_ = reinterpret_cast<Word*>(levels_end_);
  words_end_ = words_ + levels * kReadsInStep;
  frames_ = reinterpret_cast<__u64*>(words_end_);
  depth_limit_ = depth_limit;
  remembered_ = 0;
}

bool Walker::Deepen() {
  const uint32_t limit = std::min<uint32_t>(4 * depth_limit_, CAIRN_FAST_MAX_DEPTH);
  void* memory = limit > depth_limit_ ? MapZeros(limit * kBytesForEachFrame) : nullptr;
  if (memory == nullptr) return false;
  if (depth_limit_ > kFirstDepthLimit)
    SystemCall(SYS_munmap, levels_, depth_limit_ * kBytesForEachFrame);
  UseMemory(memory, limit);
  return true;
}

inline bool Walker::TakeOwnSlots() {
  constexpr uint32_t kOffersForEachTry = 256;
  void* memory = offers_ % kOffersForEachTry == 0 ? MapZeros(sizeof empty_slots) : nullptr;
  if (memory != nullptr) slots_ = static_cast<Slot*>(memory);
  return memory != nullptr;
}

inline int Walker::Read(cairn_fast_walk* walk, __u64 address, __u64* word) {
  auto& self = *static_cast<Walker*>(walk);
  if (self.stack_.Owns(address) && self.step_reads_ < kReadsInStep) [[likely]] {
    *word = WordAt(address);
    *--self.new_words_ = {address, *word};
    ++self.step_reads_;
    return 0;
  }
  self.repeatable_ = false;
  if (!self.stack_.Owns(address) && !self.stack_.CanRead(address)) return 1;
  *word = WordAt(address);
  return 0;
}

// Returns whether there is a caller.
inline bool Walker::Step(const cairn_fast_tables& tables, Level& level) {
  const uint64_t address = pc + exact - 1;
  level = {pc | uint64_t{exact} << 63,
           registers[CAIRN_FAST_SP],
           registers[CAIRN_FAST_FP],
           registers[CAIRN_FAST_SECOND],
           in_slot,
           unknown};
  repeatable_ = true;
  step_reads_ = 0;
  cairn_fast_context context{&tables, this, frames_};
  const bool goes_on = cairn_fast_step(added_++, &context) == 0;
  level.reads = step_reads_;
  if (!goes_on) return false;

  const cairn_fast_cached& used = cache[last_entry];
  level.changes = used.rule.changed;
  level.needs = used.rule.base == CAIRN_FAST_SP ? 0 : 1U << used.rule.base % CAIRN_FAST_REGISTERS;
  if ((used.rule.flags & CAIRN_FAST_RETURN_IN_REGISTER) != 0) {
    level.needs |= 1U << used.rule.return_slot % CAIRN_FAST_REGISTERS;
  }
  if (!repeatable_ || used.address != address) level.needs = kUnrepeatable;
  return true;
}

inline bool Walker::IsAt(const Level& level) const {
  if (level.pc != (pc | uint64_t{exact} << 63) || level.sp != registers[CAIRN_FAST_SP])
    return false;
  if (level.needs == 0) return true;
  uint32_t different = (level.in_slot ^ in_slot) | (level.unknown ^ unknown) | ~(kFp | kSecond);
  if (level.fp != registers[CAIRN_FAST_FP]) different |= kFp;
  if (level.second != registers[CAIRN_FAST_SECOND]) different |= kSecond;
  return (level.needs & different) == 0;
}

// Of the first `reads` words, those from the result on are as they were.
inline uint32_t Walker::FirstUnchanged(uint32_t reads) const {
  const Word* end = words_ + reads;
  while (end - words_ >= 4 &&
         (end[-1].Change() | end[-2].Change() | end[-3].Change() | end[-4].Change()) == 0) {
    end -= 4;
  }
  while (end != words_ && end[-1].Change() == 0) --end;
  return end - words_;
}

inline void Walker::Remember() {
  Level* level = levels_ + kept_;
  uint32_t reads = kept_ > 0 ? level[-1].reads : 0;
  uint32_t needs = kept_ > 0 ? level[-1].needs : 0;
  Word* const words = words_;
  const Word* word = new_words_;
  const Level* const end = levels_end_;
  for (const Level* added = end - added_; added != end; ++added, ++level) {
    *level = *added;
    for (uint32_t left = level->reads; left > 0; --left) words[reads++] = *word++;
    level->reads = reads;
    level->needs = needs = level->needs | (needs & ~level->changes);
  }
  remembered_ = kept_ + added_;
}

uint16_t Walker::OfferSlot(const Origin& origin) {
  // Stacks that take turns in one slot would otherwise be copied at every call.
  constexpr uint32_t kOffersForEachCopy = 7;
  if (remembered_ == 0 || ++offers_ % kOffersForEachCopy != 0) return kStackSlots;
  return CopyToSlot(origin);
}

__attribute__((noinline)) uint16_t Walker::CopyToSlot(const Origin& origin) {
  if (slots_ == empty_slots && !TakeOwnSlots()) return kStackSlots;
  const Level& first = levels_[remembered_ - 1];
  if (first.reads == 0 || first.reads > kWordsInSlot || (first.needs & ~(kFp | kSecond)) != 0) {
    return kStackSlots;
  }
  const uint16_t index = SlotFor(origin);
  Slot& slot = slots_[index];
  slot.pc = origin.pc;
  slot.sp = origin.sp;
  slot.fp = first.fp;
  slot.second = first.second;
  slot.epoch = epoch_;
  slot.needs = first.needs;
  std::reverse_copy(words_, words_ + first.reads, slot.words);
  for (slot.reads = first.reads; slot.reads % kWordsInGroup != 0;) {
    slot.words[slot.reads++] = words_[0];
  }
  return index;
}

__attribute__((flatten)) cairn_fast_result Walker::Walk(const Origin& origin,
                                                        const cairn_fast_tables& tables,
                                                        uint32_t generation, uint32_t max_depth) {
  pc = origin.pc;
  unknown = origin.call->CopyRegisters(registers);
  registers[CAIRN_FAST_SP] = origin.sp;
  stack_.Reach(origin.sp);
  // A walk of no frames only readies the state.
  cairn_fast_context context{&tables, this, frames_};
  if (cairn_fast_walk_stack(&context, generation, 0) == CAIRN_FAST_UNFINISHED) {
    return CAIRN_FAST_UNFINISHED;
  }
  if (serial_ != space.serial) Forget();
  serial_ = space.serial;

  uint32_t old = remembered_;
  added_ = 0;
  new_words_ = words_end_;
  cairn_fast_result result = CAIRN_FAST_WHOLE;
  for (;;) {
    while (old > 0 && levels_[old - 1].sp < registers[CAIRN_FAST_SP]) --old;
    if (old > 0 && IsAt(levels_[old - 1]) && old + added_ <= max_depth) {
      const uint32_t changed = FirstUnchanged(levels_[old - 1].reads);
      if (changed == 0) break;
      while (old > 0 && levels_[old - 1].reads >= changed) --old;
    }
    if (added_ == max_depth) {
      result = CAIRN_FAST_TOO_DEEP;
    } else if (Step(tables, *(levels_end_ - 1 - added_))) {
      continue;
    } else if (reached_root == 0) {
      return CAIRN_FAST_UNFINISHED;
    }
    old = 0;
    break;
  }
  if (CAIRN_FAST_LOAD(tables.spaces[generation % CAIRN_FAST_SPACES].serial) != serial_) {
    return CAIRN_FAST_UNFINISHED;
  }
  kept_ = old;
  remembered_ = 0;
  if (result == CAIRN_FAST_WHOLE) Remember();
  return result;
}

}  // namespace cairn::heap
