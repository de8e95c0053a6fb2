#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <span>
#include <string>

#include "symbols/namer.h"
#include "symbols/symbol_table.h"

namespace cairn {

// Tells apart the functions of one binary that have the same name: static functions of several
// files, Clang's OpenMP regions, Rust's closures and OCaml's inner functions. Overloads, and copies
// of one function in the source, stay one. The symbols must outlive it.
class Namesakes {
 public:
  Namesakes() = default;
  explicit Namesakes(std::span<const SymbolTable::Symbol> symbols);

  // What to add to the function's name, such as " (parser.c)"; empty if no other has that name.
  // `lines` tells which file an address is from, and may be null.
  const std::string& SuffixOf(const SymbolTable::Symbol& symbol, Namer* lines);

 private:
  std::string FindSuffix(const SymbolTable::Symbol& symbol, Namer* lines) const;

  absl::flat_hash_map<std::string_view, absl::InlinedVector<const SymbolTable::Symbol*, 2>,
                      std::hash<std::string_view>>
      by_stem_;
  absl::flat_hash_map<const SymbolTable::Symbol*, std::string> suffixes_;
};

}  // namespace cairn
