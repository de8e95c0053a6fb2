#include "symbols/namesakes.h"

#include <algorithm>

#include "symbols/demangle.h"

namespace cairn {
namespace {

using Symbol = SymbolTable::Symbol;

// Other mangled names are unique in a program, so an equal one is a copy of the same function.
bool CanHaveNamesake(std::string_view name) {
  if (!name.starts_with("_Z")) return !name.starts_with("_R");
  return name.starts_with("_ZL") || name.find("_GLOBAL__N_") != std::string_view::npos;
}

// OCaml ends each function's symbol in a number of its own, as in `_236`.
std::string_view OcamlNumber(std::string_view name) {
  const size_t mark = name.find_last_not_of("0123456789");
  return name.starts_with("caml") && name[mark] == '_' ? name.substr(mark) : "";
}

// Symbols that give one name have one stem.
std::string_view StemOf(std::string_view name) {
  const size_t number = OcamlNumber(name).size();
  return name.substr(0, number > 0 ? name.size() - number : name.find('.', 1));
}

std::string Distinction(const Symbol& symbol, Namer* lines) {
  if (const std::string_view number = OcamlNumber(symbol.name); !number.empty())
    return std::string(number);
  // Only a local symbol has a file, and the global one keeps its plain name.
  if (symbol.source_file.empty()) return "";
  std::string file = lines != nullptr ? lines->Name(symbol.range.start).lines.front().file : "";
  if (file.empty()) file = symbol.source_file;
  return " (" + file.substr(file.rfind('/') + 1) + ")";
}

}  // namespace

Namesakes::Namesakes(std::span<const Symbol> symbols) {
  // A header's function can have a copy in hundreds of files, and each would be looked up.
  constexpr size_t kMostCompared = 32;
  for (const Symbol& symbol : symbols) {
    if (!CanHaveNamesake(symbol.name)) continue;
    auto& alike = by_stem_[StemOf(symbol.name)];
    if (alike.size() < kMostCompared) alike.push_back(&symbol);
  }
  absl::erase_if(by_stem_, [](const auto& entry) { return entry.second.size() < 2; });
}

std::string Namesakes::FindSuffix(const Symbol& symbol, Namer* lines) const {
  const auto alike = by_stem_.find(StemOf(symbol.name));
  if (alike == by_stem_.end()) return "";
  const std::string name = FunctionName(symbol.name);
  std::vector<const Symbol*> functions(alike->second.begin(), alike->second.end());
  std::erase_if(functions, [&](const Symbol* other) {
    return IsClone(other->name) || FunctionName(other->name) != name;
  });
  // A clone is local even if its function is not, and may start at a line of another file. So it
  // goes with the static function of its own unit, or else has the plain name.
  const Symbol* own = &symbol;
  if (IsClone(symbol.name)) {
    const auto found = std::ranges::find(functions, symbol.source_file, &Symbol::source_file);
    if (found == functions.end()) return "";
    own = *found;
  }
  const std::string suffix = Distinction(*own, lines);
  const auto differs = [&](const Symbol* other) { return Distinction(*other, lines) != suffix; };
  return std::ranges::any_of(functions, differs) ? suffix : "";
}

const std::string& Namesakes::SuffixOf(const Symbol& symbol, Namer* lines) {
  const auto [entry, added] = suffixes_.try_emplace(&symbol);
  if (added) entry->second = FindSuffix(symbol, lines);
  return entry->second;
}

}  // namespace cairn
