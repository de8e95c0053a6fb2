#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "audit/finding.h"
#include "base/module_identity.h"
#include "symbols/debug_files.h"

namespace cairn {

// Holds one binary's unwind info against its machine code.
class BinaryCheck {
 public:
  // Throws an Error if the file is not a binary that can be checked.
  static std::unique_ptr<BinaryCheck> Open(const std::string& path, const SearchPaths& paths);
  // Null if that build of the binary is not at hand, or cannot be checked.
  static std::unique_ptr<BinaryCheck> Find(const ModuleIdentity& identity,
                                           const SearchPaths& paths);

  virtual ~BinaryCheck() = default;

  // In address order, notes included.
  virtual std::vector<Finding> CheckAll() = 0;
  // For the function around an address that is known to have run.
  virtual std::optional<Finding> CheckAt(ModuleAddress address) = 0;
  // Debug files that it has refused.
  virtual std::vector<std::string> Warnings() const { return {}; }
};

}  // namespace cairn
