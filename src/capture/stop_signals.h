#pragma once

#include <optional>

#include "base/file_descriptor.h"

namespace cairn {

// Takes the signals that would end the recorder, and SIGCHLD, as events on a descriptor. Make it
// after the command is forked, which must not inherit the mask, and before any thread.
class StopSignals {
 public:
  struct Request {
    int signal = 0;
    bool from_terminal = false;  // Then the command got it too.
  };

  StopSignals();

  int descriptor() const { return descriptor_.get(); }
  std::optional<Request> Poll();

 private:
  FileDescriptor descriptor_;
};

}  // namespace cairn
