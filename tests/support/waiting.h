#pragma once

#include <unistd.h>

#include <functional>
#include <string>

#include "base/file_descriptor.h"

namespace cairn::test {

// Waits for a condition, however busy the machine is. False if it takes unreasonably long.
inline bool Eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 1200; ++tries, usleep(100'000)) {
    if (condition()) return true;
  }
  return false;
}

// Waits until the main thread of a process sleeps in a system call.
inline bool EventuallySleeps(pid_t pid) {
  const std::string path = "/proc/" + std::to_string(pid) + "/stat";
  return Eventually([&] { return ReadFile(path).value_or("").find(") S ") != std::string::npos; });
}

}  // namespace cairn::test
