#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "symbols/dwarf/split_unit.h"

namespace cairn {

// Where the code of an entry lies, unless it is in a split unit.
std::vector<ModuleRange> RangesOf(Dwarf_Die die);

// Finds the entry whose code holds an address. libdw's own search needs .debug_aranges, which
// clang leaves out, and reads a whole unit for each address.
class DieIndex {
 public:
  struct Span {
    ModuleRange range;
    Dwarf_Die die;
  };

  void Add(Dwarf_Die die, const std::vector<ModuleRange>& ranges);
  void Sort();
  // Several only if they start at one address. The last of them holds this one.
  std::span<const Span> Find(ModuleAddress address) const;

 private:
  std::vector<Span> spans_;
};

// The functions of one unit.
class UnitIndex {
 public:
  // `split` holds the unit's entries, if they are not in the binary.
  UnitIndex(Dwarf_Die unit, std::unique_ptr<SplitUnit> split);

  std::span<const DieIndex::Span> FunctionsAt(ModuleAddress address) const {
    return functions_.Find(address);
  }
  // The calls that are inlined into the function at this address, outermost first.
  std::vector<Dwarf_Die> InlinedCallsAt(Dwarf_Die function, ModuleAddress address) const;
  std::string NameOf(Dwarf_Die die) const;
  // Whether the source has a function of this name, even if its code was dropped.
  bool Defines(std::string_view name) const;
  bool is_assembly() const { return is_assembly_; }

 private:
  std::vector<ModuleRange> CodeOf(Dwarf_Die die) const;
  void IndexScope(Dwarf_Die scope, const std::string* prefix, int depth);

  std::unique_ptr<SplitUnit> split_;
  bool is_assembly_;
  DieIndex functions_;
  std::vector<Dwarf_Die> definitions_;
  // A function that has no mangled name gets its namespaces from the scopes around it.
  std::deque<std::string> prefixes_;
  absl::flat_hash_map<void*, const std::string*> prefix_of_;
};

}  // namespace cairn
