#pragma once

#include <string_view>
#include <vector>

#include "base/address.h"

namespace cairn {

// Finds the symbol that covers an address. It does not own the names.
class SymbolTable {
 public:
  struct Symbol {
    ModuleRange range;
    std::string_view name;
    std::string_view source_file;
    int rank = 0;            // Among symbols with one start, the lowest is used.
    bool is_shared = false;  // The table sets it if another symbol with a size starts here too.
    bool has_guessed_end = false;  // And this, if it had no size.
  };

  SymbolTable() = default;
  // A symbol without a size is left out, unless `extend_to` is given: then it covers the space up
  // to the next symbol, within one of those ranges.
  explicit SymbolTable(std::vector<Symbol> symbols, const std::vector<ModuleRange>& extend_to = {});

  const Symbol* Find(ModuleAddress address) const;
  // Where the last symbol that starts at or before the address ends; zero if there is none.
  ModuleAddress EndBefore(ModuleAddress address) const;
  const std::vector<Symbol>& symbols() const { return symbols_; }
  bool empty() const { return symbols_.empty(); }

 private:
  std::vector<Symbol> symbols_;
};

}  // namespace cairn
