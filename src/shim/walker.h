#pragma once

#include "shim/protocol.h"
#include "shim/stack_reader.h"
#include "shim/system.h"
#include "unwind/fast/fast_walk_state.h"

namespace cairn::heap {

// Where a walk starts.
struct Origin {
  const Call* call;
  uint64_t pc;
  uint64_t sp;
};

// The fast walker, with a memory of one thread's last stack. A walk that arrives at a frame of that
// stack, in the same state, need not step further: it checks that every word which the last walk
// read from there on is unchanged. Frequent stacks are kept whole, in slots, and need no step at
// all. It starts as zeros, and takes more memory only for a thread that is busy or has deep stacks.
class Walker : private cairn_fast_walk {
 public:
  // For a thread whose own stack ends at `stack_top`.
  void Start(uint64_t stack_top, bool is_initial);
  // No walk may go further than this, until Deepen has returned true.
  uint32_t depth_limit() const { return depth_limit_; }
  bool Deepen();

  cairn_fast_result Walk(const Origin& origin, const cairn_fast_tables& tables, uint32_t generation,
                         uint32_t max_depth);
  void Forget() {
    remembered_ = 0;
    ++epoch_;
  }

  // The slot that holds the stack at `origin`, or else kStackSlots.
  uint16_t FindSlot(const Origin& origin, const cairn_fast_tables& tables,
                    uint32_t generation) const {
    const uint16_t index = SlotFor(origin);
    const Slot& slot = slots_[index];
    const bool found = slot.sp == origin.sp && slot.pc == origin.pc && slot.epoch == epoch_ &&
                       __atomic_load_n(&tables.spaces[generation % CAIRN_FAST_SPACES].serial,
                                       __ATOMIC_RELAXED) == serial_ &&
                       ((slot.needs & kFp) == 0 || slot.fp == origin.call->fp()) &&
                       ((slot.needs & kSecond) == 0 || slot.second == origin.call->second()) &&
                       AreUnchanged(slot);
    return found ? index : kStackSlots;
  }
  // Keeps the stack that was just walked, now and then. Returns its slot, or else kStackSlots.
  uint16_t OfferSlot(const Origin& origin);

  // The result: the outermost kept() frames of the last stack, then added() more.
  uint32_t kept() const { return kept_; }
  uint32_t added() const { return added_; }
  // Outermost first.
  uint64_t AddedFrame(uint32_t index) const { return frames_[added_ - 1 - index]; }
  // The stack pointer of that frame.
  uint64_t AddedStart(uint32_t index) const { return (levels_end_ - added_)[index].sp; }
  // These two are for a walk that was whole. The index counts from the innermost frame.
  uint32_t length() const { return remembered_; }
  uint64_t StartAt(uint32_t index) const { return levels_[remembered_ - 1 - index].sp; }
  uint64_t stuck_at() const { return pc; }
  StackReader& stack() { return stack_; }

  // For the fast walker.
  static int Read(cairn_fast_walk* walk, __u64 address, __u64* word);

 private:
  static constexpr uint32_t kFirstDepthLimit = 128;
  static constexpr uint32_t kReadsInStep = 2;
  static constexpr uint32_t kWordsInSlot = 96;
  static constexpr uint32_t kWordsInGroup = 8;
  static constexpr uint32_t kFp = 1U << CAIRN_FAST_FP;
  static constexpr uint32_t kSecond = 1U << CAIRN_FAST_SECOND;
  // No rule changes the stack pointer's bit, so it is free to mean that a level never matches.
  static constexpr uint32_t kUnrepeatable = 1U << CAIRN_FAST_SP;

  // The state in which a walk arrived at a frame.
  struct Level {
    uint64_t pc;  // With CAIRN_FRAME_EXACT.
    uint64_t sp;
    uint64_t fp;
    uint64_t second;
    uint32_t in_slot;
    uint32_t unknown;
    uint32_t needs;  // The registers that the steps from here on use.
    uint32_t changes;
    uint32_t reads;  // Of the steps from here on; while the level is new, of its own.
  };
  struct Word {
    uint64_t address;
    uint64_t value;

    uint64_t Change() const { return WordAt(address) ^ value; }
  };
  struct Slot {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    uint64_t second;
    uint64_t epoch;
    uint32_t needs;
    uint32_t reads;  // The last word is repeated to fill its group.
    Word words[kWordsInSlot];
  };

  static uint16_t SlotFor(const Origin& origin) {
    return ((origin.call->return_address ^ origin.sp << 8) * 0x9e3779b97f4a7c15 >> 48) %
           kStackSlots;
  }
  static bool AreUnchanged(const Slot& slot) {
    for (const Word* group = slot.words; group != slot.words + slot.reads; group += kWordsInGroup) {
      uint64_t change = 0;
#pragma GCC unroll 8
      for (uint32_t i = 0; i < kWordsInGroup; ++i) change |= group[i].Change();
      if (change != 0) return false;
    }
    return true;
  }

  static constexpr size_t kBytesForEachFrame =
      2 * (sizeof(Level) + kReadsInStep * sizeof(Word)) + sizeof(__u64);

  void UseMemory(void* memory, uint32_t depth_limit);
  bool TakeOwnSlots();
  uint16_t CopyToSlot(const Origin& origin);
  bool Step(const cairn_fast_tables& tables, Level& level);
  bool IsAt(const Level& level) const;
  uint32_t FirstUnchanged(uint32_t reads) const;
  void Remember();

  StackReader stack_;
  uint64_t epoch_;
  uint32_t offers_;
  uint32_t serial_;
  uint32_t remembered_;
  uint32_t kept_;
  uint32_t added_;
  bool repeatable_;  // Whether all reads of this step can be checked later.
  uint32_t step_reads_;
  Word* new_words_;
  // Until the thread has slots of its own, it looks in these, which stay empty.
  static Slot empty_slots[kStackSlots];
  Slot* slots_;
  // The last stack fills these two from the start, outermost first; a new one, from the end.
  Level* levels_;
  Level* levels_end_;
  Word* words_;
  Word* words_end_;
  __u64* frames_;
  uint32_t depth_limit_;
  alignas(Level) char first_memory_[kFirstDepthLimit * kBytesForEachFrame];
};

}  // namespace cairn::heap
