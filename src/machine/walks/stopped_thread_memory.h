#pragma once

#include "machine/processes.h"
#include "unwind/walk/memory.h"

namespace cairn {

// The copy of a thread's stack, and beyond that the memory of its process, which holds still for as
// long as the thread does.
class StoppedThreadMemory : public Memory {
 public:
  // Without a thread, there is only the copy.
  StoppedThreadMemory(StackCopy copy, Processes& processes, std::optional<uint32_t> thread)
      : copy_(std::move(copy)), processes_(processes), thread_(thread) {}

  std::optional<uint64_t> ReadWord(ProcessAddress address) const override {
    const std::optional<uint64_t> copied = copy_.ReadWord(address);
    if (copied || !thread_) return copied;
    if (!live_) live_ = processes_.OpenMemory(*thread_);
    uint64_t word = 0;
    if (!live_ ||
        live_->Read(address, {reinterpret_cast<uint8_t*>(&word), sizeof word}) != sizeof word)
      return std::nullopt;
    has_left_copy_ = true;
    return word;
  }
  StackEnd WhyUnreadable(ProcessAddress address) const override {
    return copy_.WhyUnreadable(address);
  }
  bool has_left_copy() const { return has_left_copy_; }

 private:
  StackCopy copy_;
  Processes& processes_;
  std::optional<uint32_t> thread_;
  mutable std::unique_ptr<ProcessMemory> live_;
  mutable bool has_left_copy_ = false;
};

}  // namespace cairn
