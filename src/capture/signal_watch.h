#pragma once

#include <sys/signalfd.h>

#include "base/file_descriptor.h"
#include "capture/command.h"

namespace cairn {

// Takes SIGCHLD, and the signals that people send to programs, as events on a descriptor. Make it
// after the command is forked, which must not inherit the mask, and before any thread.
class SignalWatch {
 public:
  // A signal that is `reserved` neither goes to the command nor asks to stop.
  explicit SignalWatch(int reserved = 0);

  int descriptor() const { return descriptor_.get(); }
  // Gives the command the signals that have come, but for those that a terminal gave it too.
  void PassOnTo(Command& command);
  // Where there is no command: whether a signal has come that would have ended Cairn.
  bool AsksToStop();
  // Whether one of those two has met the reserved signal since the last call.
  bool TakeReserved() { return std::exchange(has_reserved_, false); }

 private:
  std::optional<signalfd_siginfo> Next();

  int reserved_;
  bool has_reserved_ = false;
  FileDescriptor descriptor_;
  bool ignores_hang_up_ = false;  // As under nohup.
};

}  // namespace cairn
