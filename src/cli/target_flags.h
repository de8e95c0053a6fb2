#pragma once

#include "capture/recorder.h"
#include "cli/arguments.h"

namespace cairn {

// The status when Cairn itself fails, where any other could be the command's.
inline constexpr int kExitRecorderFailed = 125;

// The flags that say whom to record, and how often to sample.
class TargetFlags {
 public:
  explicit TargetFlags(RecordOptions& options) : options_(options) {}

  void Declare(Arguments& arguments);
  // Throws a UsageError unless they name one target.
  void Apply();

 private:
  RecordOptions& options_;
  std::vector<std::string> pids_;
  uint64_t frequency_ = options_.frequency;
};

}  // namespace cairn
