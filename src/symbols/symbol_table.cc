#include "symbols/symbol_table.h"

#include <algorithm>
#include <tuple>

namespace cairn {

SymbolTable::SymbolTable(std::vector<Symbol> symbols, const std::vector<ModuleRange>& extend_to) {
  std::ranges::sort(symbols, [](const Symbol& a, const Symbol& b) {
    if (a.range.start != b.range.start) return a.range.start < b.range.start;
    return std::tuple(a.range.empty(), a.rank, a.name.size(), a.name) <
           std::tuple(b.range.empty(), b.rank, b.name.size(), b.name);
  });
  for (size_t i = 1; i < symbols.size(); ++i) {
    const ModuleRange next = symbols[i].range;
    symbols[i - 1].is_shared = !next.empty() && next.start == symbols[i - 1].range.start;
  }
  const auto start_of = [](const Symbol& symbol) { return symbol.range.start; };
  symbols.erase(std::ranges::unique(symbols, {}, start_of).begin(), symbols.end());

  ModuleAddress covered;
  symbols_.reserve(symbols.size());
  for (size_t i = 0; i < symbols.size(); ++i) {
    Symbol symbol = symbols[i];
    // A label inside a function does not take the rest of that function from it.
    if (symbol.range.empty() && symbol.range.start >= covered) {
      for (const ModuleRange limit : extend_to) {
        if (limit.Contains(symbol.range.start)) symbol.range.end = limit.end;
      }
      symbol.has_guessed_end = true;
      if (i + 1 < symbols.size()) {
        symbol.range.end = std::min(symbol.range.end, symbols[i + 1].range.start);
      }
    }
    if (symbol.range.empty()) continue;
    covered = std::max(covered, symbol.range.end);
    symbols_.push_back(symbol);
  }
}

const SymbolTable::Symbol* SymbolTable::Find(ModuleAddress address) const {
  constexpr int kMaxNested = 8;
  auto next = std::ranges::upper_bound(symbols_, address, {},
                                       [](const Symbol& symbol) { return symbol.range.start; });
  for (int i = 0; i < kMaxNested && next != symbols_.begin(); ++i) {
    if ((--next)->range.Contains(address)) return &*next;
  }
  return nullptr;
}

ModuleAddress SymbolTable::EndBefore(ModuleAddress address) const {
  const auto next = std::ranges::upper_bound(
      symbols_, address, {}, [](const Symbol& symbol) { return symbol.range.start; });
  return next != symbols_.begin() ? next[-1].range.end : ModuleAddress();
}

}  // namespace cairn
