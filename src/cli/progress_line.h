#pragma once

#include <thread>

namespace cairn {

// While it lives, long work shows how far it is on the last line of the terminal. It shows nothing
// for quick work, or if standard error is no terminal.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();

  // Call this before printing, from any thread. The line comes back after a pause in the printing.
  static void Hide();

 private:
  std::jthread painter_;
};

}  // namespace cairn
