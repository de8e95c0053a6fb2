#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/byte_reader.h"
#include "base/clock.h"

namespace cairn {

// The names that a runtime gave to the code that it generated. An address can have had several.
class JitSymbols {
 public:
  struct Symbol {
    ModuleRange range;
    std::string name;
    // When it appeared: a time in a jitdump, an offset in a perf map.
    uint64_t order = 0;
  };

  // Lines and records that make no sense are skipped.
  static JitSymbols FromPerfMap(std::string_view text);
  static JitSymbols FromJitDump(Bytes bytes);

  // The last symbol at the address whose order is below `before`, or else the first.
  const Symbol* Find(ModuleAddress address, uint64_t before) const;
  bool empty() const { return symbols_.empty(); }

 private:
  explicit JitSymbols(std::vector<Symbol> symbols);

  std::vector<Symbol> symbols_;       // By start.
  std::vector<ModuleAddress> reach_;  // The highest end among the symbols up to each.
};

}  // namespace cairn
