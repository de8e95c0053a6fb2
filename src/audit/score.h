#pragma once

#include <string>
#include <vector>

#include "base/address.h"

namespace cairn {

// How often the code analysis reproduces a binary's CFI, when that is hidden from it. It counts the
// instructions that have CFI, without padding.
struct Score {
  // Instructions in a row that fared alike.
  struct Stretch {
    ModuleAddress start;
    uint64_t instructions = 0;
  };

  uint64_t right = 0;
  uint64_t wrong = 0;
  uint64_t unanswered = 0;               // Also where the two use routes that cannot be compared.
  std::vector<Stretch> wrong_stretches;  // These two are longest first.
  std::vector<Stretch> unanswered_stretches;
  // Not in the total: roots, signal frames and context switches; and CFI that `check` finds wrong.
  uint64_t left_out = 0;
  uint64_t cfi_wrong = 0;

  uint64_t total() const { return right + unanswered + wrong; }
};

// Throws an Error if the file cannot be checked.
Score ScoreCodeAnalysis(const std::string& path);

}  // namespace cairn
