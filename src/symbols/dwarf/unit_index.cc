#include "symbols/dwarf/unit_index.h"

#include <dwarf.h>

#include <algorithm>

#include "symbols/demangle.h"

namespace cairn {
namespace {

constexpr int kMaxNesting = 256;

template <typename Visit>
void ForEachChild(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0;
       status = dwarf_siblingof(&child, &child)) {
    if (!visit(child)) return;
  }
}

ModuleAddress StartOfSpan(const DieIndex::Span& span) { return span.range.start; }

}  // namespace

std::vector<ModuleRange> RangesOf(Dwarf_Die die) {
  std::vector<ModuleRange> ranges;
  Dwarf_Addr base = 0;
  ModuleRange range;
  for (ptrdiff_t next = 0;
       (next = dwarf_ranges(&die, next, &base, &range.start.value, &range.end.value)) > 0;) {
    ranges.push_back(range);
  }
  return ranges;
}

void DieIndex::Add(Dwarf_Die die, const std::vector<ModuleRange>& ranges) {
  for (const ModuleRange range : ranges) {
    // The linker moves discarded code to address zero or one.
    if (range.start.value > 1 && range.start < range.end) spans_.push_back({range, die});
  }
}

void DieIndex::Sort() { std::ranges::stable_sort(spans_, {}, StartOfSpan); }

std::span<const DieIndex::Span> DieIndex::Find(ModuleAddress address) const {
  const auto next = std::ranges::upper_bound(spans_, address, {}, StartOfSpan);
  if (next == spans_.begin() || !next[-1].range.Contains(address)) return {};
  return {std::ranges::lower_bound(spans_, next[-1].range.start, {}, StartOfSpan), next};
}

UnitIndex::UnitIndex(Dwarf_Die unit, std::unique_ptr<SplitUnit> split)
    : split_(std::move(split)),
      is_assembly_(NumberOf(unit, DW_AT_language) == DW_LANG_Mips_Assembler) {
  IndexScope(split_ ? split_->root() : unit, nullptr, 0);
  functions_.Sort();
}

std::vector<ModuleRange> UnitIndex::CodeOf(Dwarf_Die die) const {
  return split_ ? split_->RangesOf(die) : RangesOf(die);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxNesting.
void UnitIndex::IndexScope(Dwarf_Die scope, const std::string* prefix, int depth) {
  if (depth == kMaxNesting) return;
  ForEachChild(scope, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) {
      if (dwarf_hasattr(&child, DW_AT_declaration) == 0) {
        functions_.Add(child, CodeOf(child));
        if (dwarf_hasattr(&child, DW_AT_inline) == 0) definitions_.push_back(child);
      }
      if (prefix != nullptr && dwarf_hasattr(&child, DW_AT_linkage_name) == 0) {
        prefix_of_[child.addr] = prefix;
      }
    }
    if (dwarf_haschildren(&child) <= 0) return true;
    if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_module) {
      IndexScope(child, prefix, depth + 1);
    } else if (tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
               tag == DW_TAG_structure_type || tag == DW_TAG_union_type) {
      const char* name = dwarf_diename(&child);
      if (name == nullptr) name = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
      prefixes_.push_back((prefix != nullptr ? *prefix : "") + name + "::");
      IndexScope(child, &prefixes_.back(), depth + 1);
    }
    return true;
  });
}

std::vector<Dwarf_Die> UnitIndex::InlinedCallsAt(Dwarf_Die function, ModuleAddress address) const {
  const auto holds_address = [&](ModuleRange range) { return range.Contains(address); };
  std::vector<Dwarf_Die> calls;
  Dwarf_Die scope = function;
  bool found = true;
  for (int depth = 0; found && depth < kMaxNesting; ++depth) {
    found = false;
    ForEachChild(scope, [&](Dwarf_Die child) {
      const int tag = dwarf_tag(&child);
      found = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
              std::ranges::any_of(CodeOf(child), holds_address);
      if (found) scope = child;
      return !found;
    });
    if (found && dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls.push_back(scope);
  }
  return calls;
}

std::string UnitIndex::NameOf(Dwarf_Die die) const {
  const char* symbol = TextOf(die, DW_AT_linkage_name);
  if (symbol == nullptr) symbol = TextOf(die, DW_AT_MIPS_linkage_name);
  if (auto name = symbol != nullptr ? Demangled(symbol) : std::nullopt) return *std::move(name);
  const char* name = TextOf(die, DW_AT_name);
  if (name == nullptr) return "";
  // GCC gives an outlined region its symbol as its name.
  if (std::string_view(name).starts_with("_Z")) return FunctionName(name);
  for (const unsigned link : {DW_AT_abstract_origin, DW_AT_specification}) {
    Dwarf_Attribute attribute;
    if (dwarf_attr(&die, link, &attribute) != nullptr) dwarf_formref_die(&attribute, &die);
  }
  const auto prefix = prefix_of_.find(die.addr);
  return prefix != prefix_of_.end() ? *prefix->second + name : name;
}

bool UnitIndex::Defines(std::string_view name) const {
  return std::ranges::any_of(definitions_, [&](Dwarf_Die die) {
    const char* own = TextOf(die, DW_AT_name);
    return own != nullptr && name.ends_with(own) && NameOf(die) == name;
  });
}

}  // namespace cairn
