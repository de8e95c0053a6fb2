#include "capture/sites/function_sites.h"

#include <elf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <ranges>

#include "base/error.h"
#include "capture/events/uprobes.h"
#include "capture/heap/function_exits.h"
#include "capture/heap/heap_gaps.h"
#include "capture/sites/probed_binary.h"
#include "symbols/changed_signature.h"
#include "symbols/debug_files.h"
#include "symbols/demangle.h"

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

// GCC gives a function another name when it changes its arguments or its result. LLVM does not.
bool KeepsSignature(const ElfImage& image, ModuleAddress address, const FoundFunction& function,
                    std::string* warning) {
  if (RE2::PartialMatch(function.symbol,
                        R"(\.(isra|constprop|part|specialized|argprom|retelim)\b)"))
    return false;
  const Section* makers = image.FindSection(".comment");
  if (!function.is_local ||
      (makers != nullptr &&
       !RE2::PartialMatch(std::string(AsText(makers->stored)), "clang|rustc") &&
       !RE2::PartialMatch(function.symbol, "17h[[:xdigit:]]{16}E|^_R"))) {
    return true;
  }
  const std::unique_ptr<ElfImage> debug = HasDwarf(image) ? nullptr : FindDebugImage(image, {});
  const std::optional<bool> has_changed = HasChangedSignature(debug ? *debug : image, address);
  if (!has_changed && warning != nullptr && !IsGo(image)) {
    *warning = fmt::format(
        "{} is local, so Clang or rustc may have dropped an argument that it does not use, and "
        "moved the others; with debug info, Cairn can tell",
        FunctionName(function.symbol));
  }
  return !has_changed.value_or(false);
}

// One list of arguments cannot be right for all of them. A constructor's variants are no overloads.
void RefuseOverloads(const std::string& name,
                     const std::map<ModuleAddress, FoundFunction>& functions) {
  std::map<std::string, std::string> by_signature;
  for (const auto& [address, function] : functions) {
    std::string signature = function.symbol.substr(0, function.symbol.find('.'));
    RE2::GlobalReplace(&signature, "([CD])[0-3]E", R"(\1E)");
    by_signature[signature] = function.symbol;
  }
  if (by_signature.size() > 1)
    Fail("{} has overloads; for their arguments, name one of: {}", name,
         fmt::join(by_signature | std::views::values, ", "));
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
std::vector<Site> FindUnwindingSites(const ProbedBinary::Pointer& binary, bool only_jumps) {
  std::vector<std::string_view> names = {"_Unwind_RaiseException", "runtime.gopanic",
                                         "runtime.Goexit"};
  if (only_jumps) names.clear();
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
  for (const auto& library :
       names.empty() ? std::vector<ProbedBinary::Pointer>() : binary->Libraries()) {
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
  const std::map<ModuleAddress, FoundFunction> functions = FindFunction(image, spec.subject);
  if (!spec.Fields().empty()) RefuseOverloads(spec.subject, functions);
  SiteRecipe recipe{SiteRecipe::Form::kCalls, spec.Fields(), spec.result};
  // The C functions of a Go program have no dot in their names.
  const bool is_go = IsGo(image) && (spec.subject.find('.') != std::string::npos ||
                                     spec.subject.starts_with("0x"));
  std::map<ModuleAddress, Site> sites;
  const auto add = [&](ModuleAddress address, Site::Role role) -> Site& {
    const Site fresh{.binary = binary, .address = address, .role = role, .is_in_go = is_go};
    return sites.try_emplace(address, fresh).first->second;
  };
  for (const auto& [function, found] : functions) {
    // A probe in the middle of an instruction would change what the program does.
    if (image.CodeAt(function).empty() || (found.symbol.empty() && !exits.StartsFunction(function)))
      Fail("no function of {} is known to start at {:#x}", image.path(), function.value);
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
  for (const auto& [function, found] : functions) {
    Site& entry = add(function, Site::Role::kNone);
    entry.also = std::exchange(entry.role, Site::Role::kEntry);
    entry.is_jumped_to = exits.IsJumpedTo(function);
    entry.values = PlaceArguments(spec, image.machine(), is_go);
    entry.has_result =
        KeepsSignature(image, function, found, spec.arguments ? &recipe.warning : nullptr);
    for (SiteValue& value : entry.values) value.is_known = entry.has_result;
    if (found.symbol.find(".part.") == std::string::npos &&
        spec.subject.find("::~") == std::string::npos)
      continue;
    for (const auto& [other, whole] : functions) {
      if (other != function) entry.other_parts.push_back({other, other + whole.size});
    }
  }
  if (sites.size() > kMostSites)
    Fail("{} would need over {} probes for its exits", spec.subject, kMostSites);
  for (auto& [address, site] : sites) recipe.sites.push_back(std::move(site));
  return recipe;
}

}  // namespace cairn
