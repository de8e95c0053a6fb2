#pragma once

#include <absl/functional/function_ref.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "base/clock.h"
#include "symbols/debug_files.h"

namespace cairn::verify {

struct Options {
  uint64_t steps = 1'000'000;
  std::string start_at;  // Empty for the first instruction.
  // With a burst size, the command runs freely for `pause` after each burst of steps.
  uint64_t burst = 0;
  Nanoseconds pause = 20 * kMillisecond;
  // Besides "auto": "shadow", or a list of sources.
  std::vector<std::string> unwinders = {"cfi", "sframe", "code", "fp", "shadow"};
  bool hardware_shadow = false;
  SearchPaths paths;
};

struct Counts {
  uint64_t right = 0;
  uint64_t cut = 0;
  uint64_t wrong = 0;

  uint64_t errors() const { return cut + wrong; }
};

// The errors of one cause, in stacks that did not get from this function to its caller.
struct FunctionErrors {
  std::string function;
  std::string module;
  std::string cause;
  ModuleAddress example;
  Counts counts;
};

struct UnwinderScore {
  std::string name;
  Counts counts;
  std::vector<std::pair<std::string, Counts>> causes;  // These two are worst first.
  std::vector<FunctionErrors> functions;
};

struct Report {
  uint64_t steps = 0;
  std::vector<UnwinderScore> unwinders;
  uint64_t fast_finished = 0;
  uint64_t fast_different = 0;  // From the full walker.
  std::optional<int> exit_status;
};

// Traces a child that has yet to run its command; `release` lets it go. Returns when it has ended.
Report Verify(pid_t child, absl::FunctionRef<void()> release, const Options& options);

}  // namespace cairn::verify
