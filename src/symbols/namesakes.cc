#include "symbols/namesakes.h"

#include <fmt/format.h>

#include <algorithm>

#include "symbols/demangle.h"

namespace cairn {
namespace {

using Symbol = SymbolTable::Symbol;

// In Rust's legacy mangling, only a hash at the end tells one function's closures apart.
constexpr std::string_view kRustClosure = "$u7b$$u7b$closure$u7d$$u7d$17h";

// Where that hash starts; zero if the symbol is of no closure.
size_t StartOfClosureHash(std::string_view name) {
  const size_t mark = name.starts_with("_ZN") ? name.rfind(kRustClosure) : std::string_view::npos;
  return mark != std::string_view::npos ? mark + kRustClosure.size() : 0;
}

// Other mangled names are unique in a program, so an equal one is a copy of the same function.
bool CanHaveNamesake(std::string_view name) {
  if (!name.starts_with("_Z")) return !name.starts_with("_R");
  return name.starts_with("_ZL") || name.find("_GLOBAL__N_") != std::string_view::npos ||
         StartOfClosureHash(name) != 0;
}

// LTO puts the static functions of several files into one, and keeps them apart by a suffix such as
// `.lto_priv.1`. Any other suffix marks a clone or a part of a function.
bool IsClone(std::string_view name) {
  const std::string_view suffix = CloneSuffix(name);
  const std::string_view kind = suffix.substr(0, suffix.rfind('.'));
  return !suffix.empty() && kind != ".lto_priv" && kind != ".llvm" && kind != ".__uniq";
}

// OCaml ends each function's symbol in a number of its own, as in `_236`.
std::string_view OcamlNumber(std::string_view name) {
  const size_t mark = name.find_last_not_of("0123456789");
  return name.starts_with("caml") && name[mark] == '_' ? name.substr(mark) : "";
}

// Symbols that give one name have one stem.
std::string_view StemOf(std::string_view name) {
  if (const size_t hash = StartOfClosureHash(name); hash != 0) return name.substr(0, hash);
  const size_t number = OcamlNumber(name).size();
  return name.substr(0, number > 0 ? name.size() - number : name.find('.', 1));
}

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string Distinction(const Symbol& symbol, Namer* lines) {
  if (const std::string_view number = OcamlNumber(symbol.name); !number.empty())
    return std::string(number);
  const size_t hash = StartOfClosureHash(symbol.name);
  const std::string_view renaming = CloneSuffix(symbol.name);
  // Only a local symbol has a file, and the global one keeps its plain name.
  if (hash == 0 && renaming.empty() && symbol.source_file.empty()) return "";
  const SourceLine start =
      lines != nullptr ? lines->Name(symbol.range.start).lines.front() : SourceLine();
  if (!start.file.empty()) {
    return hash != 0 ? fmt::format(" ({}:{})", BaseName(start.file), start.line)
                     : fmt::format(" ({})", BaseName(start.file));
  }
  constexpr size_t kHashDigitsShown = 8;
  if (hash != 0) return fmt::format(" (h{})", symbol.name.substr(hash, kHashDigitsShown));
  return fmt::format(" ({})", renaming.empty() ? BaseName(symbol.source_file) : renaming.substr(1));
}

// The function of which the symbol is a clone or part; null if it is not among them.
const Symbol* OriginOf(const Symbol& clone, std::span<const Symbol* const> functions) {
  for (const Symbol* function : functions) {
    const bool has_unique_symbol =
        !CloneSuffix(function->name).empty() || StartOfClosureHash(function->name) != 0;
    if (has_unique_symbol ? clone.name.starts_with(fmt::format("{}.", function->name))
                          : clone.source_file == function->source_file) {
      return function;
    }
  }
  return nullptr;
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
  const Symbol* own = IsClone(symbol.name) ? OriginOf(symbol, functions) : &symbol;
  if (own == nullptr) return "";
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
