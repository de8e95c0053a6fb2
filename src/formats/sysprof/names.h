#pragma once

#include <absl/container/btree_map.h>

#include "formats/sysprof/capture.h"
#include "symbols/kernel_namer.h"

namespace cairn::sysprof {

// The names that a capture brings along: those that Sysprof found at its end, and the kernel's.
class Names {
 public:
  explicit Names(const Capture& capture);
  Names(const Names&) = delete;

  // Empty if the capture has none.
  std::string Of(uint32_t pid, uint64_t address, bool in_kernel);

 private:
  struct Symbol {
    uint64_t last = 0;
    uint32_t name = 0;  // An offset in the table.
  };

  std::string_view Find(uint32_t pid, uint64_t address) const;

  const std::string table_;
  absl::btree_map<std::pair<uint32_t, uint64_t>, Symbol> symbols_;  // By process and start.
  KernelNamer kernel_;
};

}  // namespace cairn::sysprof
