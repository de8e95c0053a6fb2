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
  // Ends a stop that Disarm has found. By now, BPF is sure to have sent its signal.
  ~CommandHold();

  uint32_t pid() const { return pid_; }
  // BPF stops the process whose ID is in the variable, and clears that.
  void Arm(uint32_t& variable);
  // For when the command has stopped, and its records are replayed. It stays stopped if someone
  // else has done that.
  void LetGo(bool has_interpreter);
  // For before the variable goes.
  void Disarm();

 private:
  void Continue() const;

  uint32_t pid_;
  FileDescriptor process_;
  uint32_t* variable_ = nullptr;  // Null unless it is armed.
  bool is_left_stopped_ = false;
  int holds_left_ = 32;  // The command may never turn into an interpreter.
};

}  // namespace cairn
