#pragma once

#include <cstdint>

#include "base/file_descriptor.h"

namespace cairn {

// A script can end before the recorder has told the kernel where its interpreter is. So BPF stops
// the command each time that it has mapped a binary, until one of those is an interpreter. It stops
// only a process of one thread, and so interrupts no system call.
class CommandHold {
 public:
  // With a `pid` of zero, nothing is held.
  explicit CommandHold(uint32_t pid);
  // The BPF programs must have gone by now, or they could stop the command for good.
  ~CommandHold();

  uint32_t pid() const { return pid_; }
  // BPF stops the process whose ID is in the variable, and clears that.
  void Arm(uint32_t& variable);
  // For when the command has stopped, and its records are replayed. It stays stopped if someone
  // else has done that.
  void LetGo(bool has_interpreter);

 private:
  void Continue() const;

  uint32_t pid_;
  FileDescriptor process_;
  uint32_t* variable_ = nullptr;  // Null unless it is armed.
  int holds_left_ = 32;           // The command may never turn into an interpreter.
};

}  // namespace cairn
