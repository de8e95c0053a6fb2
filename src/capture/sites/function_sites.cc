#include "capture/sites/function_sites.h"

#include <elf.h>

#include "base/error.h"
#include "capture/events/uprobes.h"
#include "capture/heap/function_exits.h"
#include "capture/heap/heap_gaps.h"
#include "capture/sites/probed_binary.h"

namespace cairn {
namespace {

// By their DWARF numbers.
std::vector<uint8_t> ArgumentRegisters(Machine machine, bool is_go) {
  if (machine == Machine::kArm64) return {0, 1, 2, 3, 4, 5, 6, 7};
  if (is_go) return {0, 3, 2, 5, 4, 8, 9, 10, 11};
  return {5, 4, 1, 2, 8, 9};
}

// A Go string takes two registers: its bytes, and their number.
std::vector<SiteValue> PlaceArguments(const ProbeSpec& spec, Machine machine, bool is_go) {
  const std::vector<uint8_t> registers = ArgumentRegisters(machine, is_go);
  std::vector<SiteValue> values;
  size_t next = 0;
  const auto take = [&](ValueType type, bool is_field) -> SiteValue& {
    if (next == registers.size())
      Fail("only the arguments in the first {} integer registers can be read", registers.size());
    SiteValue& value = values.emplace_back(SiteValue{.type = type, .is_field = is_field});
    value.place.base = registers[next++];
    return value;
  };
  for (const auto& [name, type] : spec.arguments.value_or(std::vector<ProbeSpec::Argument>())) {
    SiteValue& value = take(type, !name.empty());
    if (type.field != FieldType::kText) continue;
    if (value.is_field) value.place.text = is_go ? CAIRN_TEXT_OF_LENGTH : CAIRN_TEXT_TO_ZERO;
    if (is_go) take({}, false);
  }
  return values;
}

bool ImportsLongjmp(const ElfImage& image) {
  bool found = false;
  ForEachRelocation(image, [&](const Relocation& relocation) {
    found |= relocation.symbol.find("longjmp") != std::string_view::npos;
  });
  return found;
}

}  // namespace

// Every process of the machine meets the probes in a library, so the C library gets them only if
// the binary itself calls longjmp.
std::vector<Site> FindUnwindingSites(const ProbedBinary::Pointer& binary) {
  std::vector<std::string_view> names = {"_Unwind_RaiseException", "runtime.gopanic",
                                         "runtime.Goexit"};
  const std::array<std::string_view, 4> jumps = {"longjmp", "_longjmp", "siglongjmp",
                                                 "__longjmp_chk"};
  std::map<std::pair<const ProbedBinary*, ModuleAddress>, Site> sites;
  for (const ElfSymbol& symbol : ReadCodeSymbols(*binary->image, SHT_SYMTAB)) {
    if (std::ranges::count(names, symbol.name) + std::ranges::count(jumps, symbol.name) == 0)
      continue;
    sites[{binary.get(), symbol.address}] = {.binary = binary,
                                             .address = symbol.address,
                                             .role = Site::Role::kUnwinding,
                                             .is_in_go = symbol.name.starts_with("runtime.")};
  }
  if (ImportsLongjmp(*binary->image)) names.insert(names.end(), jumps.begin(), jumps.end());
  for (const ProbedBinary::Pointer& library : binary->Libraries()) {
    for (const std::string_view name : names) {
      if (const std::optional<ModuleRange> function = FindExport(*library->image, name))
        sites[{library.get(), function->start}] = {library, function->start,
                                                   Site::Role::kUnwinding};
    }
  }
  std::vector<Site> all;
  all.reserve(sites.size());
  for (auto& [place, site] : sites) all.push_back(std::move(site));
  return all;
}

SiteRecipe FindCallSites(const ProbeSpec& spec) {
  constexpr size_t kMostSites = 4096;
  const ProbedBinary::Pointer binary = ProbedBinary::Open(LocateBinary(spec.binary));
  const ElfImage& image = *binary->image;
  FunctionExits exits(image);
  const std::map<ModuleAddress, bool> functions = FindFunction(image, spec.subject);
  // The C functions of a Go program have no dot in their names.
  const bool is_go = IsGo(image) && (spec.subject.find('.') != std::string::npos ||
                                     spec.subject.starts_with("0x"));
  std::map<ModuleAddress, Site> sites;
  const auto add = [&](ModuleAddress address, Site::Role role) -> Site& {
    const Site fresh{.binary = binary, .address = address, .role = role, .is_in_go = is_go};
    return sites.try_emplace(address, fresh).first->second;
  };
  for (const auto& [function, is_clone] : functions) {
    if (image.CodeAt(function).empty())
      Fail("{} has no code at {:#x}", image.path(), function.value);
    bool may_jump = false;
    for (const auto& [address, exit] : exits.Of(function)) {
      if (exit != Exit::kReturn && !exits.MayLackFrameAt(address)) continue;
      add(address, exit == Exit::kReturn ? Site::Role::kReturn : Site::Role::kJump);
      may_jump |= exit != Exit::kReturn;
    }
    if (!may_jump) continue;
    for (const ModuleAddress address : exits.ReturnSitesOf(function))
      add(address, Site::Role::kReturnSite);
  }
  for (const auto& [function, is_clone] : functions) {
    Site& entry = add(function, Site::Role::kNone);
    entry.also = std::exchange(entry.role, Site::Role::kEntry);
    entry.is_jumped_to = exits.IsJumpedTo(function);
    entry.values = PlaceArguments(spec, image.machine(), is_go);
    // The compiler may have dropped or changed the arguments and the result of a clone.
    entry.has_result = !is_clone;
    for (SiteValue& value : entry.values) value.is_known = !is_clone;
  }
  if (sites.size() > kMostSites)
    Fail("{} would need over {} probes for its exits", spec.subject, kMostSites);
  SiteRecipe recipe{SiteRecipe::Form::kCalls, spec.Fields(), spec.result};
  for (auto& [address, site] : sites) recipe.sites.push_back(std::move(site));
  return recipe;
}

}  // namespace cairn
