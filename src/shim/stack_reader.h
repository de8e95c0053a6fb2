#pragma once

#include <cstdint>

namespace cairn::heap {

// Knows which memory a thread can read without a fault, whatever a wrong rule asks for.
class StackReader {
 public:
  // The thread's own stack ends at `top`.
  void Start(uint64_t top, bool is_initial) {
    is_initial_ = is_initial;
    top_ = top;
    low_ = top - sizeof top;
    floor_ = 0;
  }

  // Called before each walk. Returns whether `sp` is on the thread's own stack.
  bool Reach(uint64_t sp) {
    checked_page_ = 0;
    return sp - low_ < top_ - low_ || Extend(sp, is_initial_);
  }
  // The same for a word that may be no stack pointer at all.
  void ReachIfStack(uint64_t word) {
    if (word < low_) Extend(word, false);
  }

  // Whether the word is on the thread's own stack, and so stays readable.
  bool Owns(uint64_t address) const { return address - low_ <= top_ - low_ - sizeof address; }
  // For other stacks, such as those of fibers and signal handlers. It holds for this walk only.
  bool CanRead(uint64_t address);

  uint64_t low() const { return low_; }
  uint64_t top() const { return top_; }

 private:
  bool Extend(uint64_t sp, bool if_refused);

  uint64_t top_;
  uint64_t low_;    // All from here to the top was seen to be readable.
  uint64_t floor_;  // What lies below this is another stack.
  uint64_t checked_page_;
  bool is_initial_;
};

}  // namespace cairn::heap
