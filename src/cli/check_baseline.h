#pragma once

#include <map>
#include <string>

#include "audit/finding.h"

namespace cairn {

// The findings of an earlier `cairn check --json`.
class CheckBaseline {
 public:
  // Throws an Error if the file is no such report. If it is of one binary, and only one is checked,
  // their names need not agree.
  CheckBaseline(const std::string& path, size_t checked_binaries);

  // Whether it has this one, and not as a milder one. Each counts only once.
  bool Take(const std::string& binary, const Finding& finding);

 private:
  struct Known {
    std::string binary;
    Finding::Severity severity;
  };

  std::multimap<std::string, Known> by_fingerprint_;
  bool is_of_any_binary_ = false;
};

}  // namespace cairn
