#pragma once

#include <absl/container/flat_hash_set.h>

#include <functional>
#include <mutex>
#include <string>

#include "base/clock.h"

namespace cairn {

// Keeps a fault that lasts for days from flooding the log. Within a period of ten minutes, a line
// is written once, and only the first sixty are. Any thread may use it.
class QuietLog {
 public:
  explicit QuietLog(std::function<void(std::string_view)> write) : write_(std::move(write)) {}

  void Add(const std::string& line, Nanoseconds now);

 private:
  std::function<void(std::string_view)> write_;
  std::mutex mutex_;
  Nanoseconds period_end_ = 0;
  absl::flat_hash_set<std::string> written_;
};

}  // namespace cairn
