#include "unwind/pdata/pdata_source.h"

#include <algorithm>

#include "base/error.h"
#include "binary/pe_symbols.h"
#include "unwind/x86_64/architecture.h"

namespace cairn::pdata {

PdataSource::PdataSource(const PeImage& image) : image_(image) {
  if (image.machine() != Machine::kAmd64) return;
  std::vector<FunctionEntry> all;
  ByteReader in(image.Contents(PeImage::Directory::kExceptions), ".pdata");
  while (in.remaining() >= sizeof(FunctionEntry)) all.push_back(in.Read<FunctionEntry>());
  if (!std::ranges::is_sorted(all, {}, &FunctionEntry::start)) {
    std::ranges::stable_sort(all, {}, &FunctionEntry::start);
  }
  // LLVM's assembler puts a chained part inside its parent, whose entry goes on after it.
  std::vector<FunctionEntry> open;
  ModuleAddress done;
  const auto advance = [&](ModuleAddress until) {
    for (; !open.empty(); open.pop_back()) {
      const ModuleRange range = open.back().range().Within({done, until});
      if (!range.empty()) parts_.push_back({range, open.back(), range});
      done = std::max(done, range.end);
      if (open.back().range().end > until) break;
    }
  };
  for (const FunctionEntry& entry : all) {
    if (entry.range().empty() || image.CodeAt(entry.range().start).empty()) continue;
    advance(entry.range().start);
    open.push_back(entry);
  }
  advance(image.CodeExtent().end);
  JoinParts();
  FindSystemRoutines();
}

// A part's code relies on the registers that the one before it set, so they are audited together.
void PdataSource::JoinParts() {
  for (size_t i = 1; i < parts_.size(); ++i) {
    const Part& before = parts_[i - 1];
    Part& part = parts_[i];
    const bool goes_on =
        IsChained(image_, part.entry) || part.range.start != part.entry.range().start;
    if (goes_on && before.range.end == part.range.start &&
        StartOf(before.range.start) == StartOf(part.range.start)) {
      part.function.start = before.function.start;
    }
  }
  for (size_t i = parts_.size(); i-- > 1;) {
    if (parts_[i - 1].function.start == parts_[i].function.start)
      parts_[i - 1].function = parts_[i].function;
  }
}

// The system enters these without a call, and their unwind info does not say so.
void PdataSource::FindSystemRoutines() {
  const auto note = [&](const PeSymbol& symbol) {
    if (symbol.name == "RtlUserThreadStart" || symbol.name == "RtlUserFiberStart" ||
        symbol.name == "LdrInitializeThunk" || symbol.name == "signal_start_thread") {
      roots_.insert(symbol.address);
    } else if (symbol.name == "KiUserExceptionDispatcher" || symbol.name == "KiUserApcDispatcher") {
      dispatchers_.insert(symbol.address);
    }
  };
  std::ranges::for_each(ReadExports(image_), note);
  if (!roots_.empty()) std::ranges::for_each(ReadCoffSymbols(image_), note);
}

Rule PdataSource::Adjusted(const Part& part, Rule rule) const {
  const ModuleAddress start = part.entry.range().start;
  if (roots_.contains(start)) return {.source = FrameSource::kPdata};
  rule.signal_frame |= dispatchers_.contains(start) && rule.cfa.base != x86_64::Windows().sp;
  return rule;
}

std::span<const PdataSource::Part> PdataSource::PartsIn(ModuleRange range) const {
  const auto first = std::ranges::upper_bound(parts_, range.start, {},
                                              [](const Part& part) { return part.range.end; });
  return {first, std::ranges::lower_bound(first, parts_.end(), range.end, {},
                                          [](const Part& part) { return part.range.start; })};
}

std::optional<FunctionRules> PdataSource::RulesOf(const FunctionEntry& entry) const {
  try {
    return FunctionRules(image_, entry.range(), ReadChain(image_, entry),
                         [this](ModuleAddress address) { return IsEntry(address); });
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool PdataSource::IsEntry(ModuleAddress address) const {
  for (const Part& part : PartsIn({address, address + 1})) {
    const std::optional<FunctionRules> rules = RulesOf(part.entry);
    return !rules || rules->FromCodes(address).cfa == x86_64::Windows().entry_rule.cfa;
  }
  return true;
}

std::optional<Rule> PdataSource::RuleAt(CodePoint point) {
  for (const Part& part : PartsIn({point.inside(), point.inside() + 1})) {
    if (const auto rules = RulesOf(part.entry)) return Adjusted(part, rules->At(point));
  }
  return std::nullopt;
}

void PdataSource::ForEachRow(ModuleRange range, RowVisitor visit) {
  for (const Part& part : PartsIn(range)) {
    const std::optional<FunctionRules> rules = RulesOf(part.entry);
    if (!rules) continue;
    rules->ForEachRow(range.Within(part.range), [&](ModuleRange row, const Rule& rule) {
      row = row.Within(part.range);
      if (!row.empty()) visit(row, Adjusted(part, rule));
    });
  }
}

std::optional<ModuleRange> PdataSource::FunctionAt(ModuleAddress address) {
  for (const Part& part : PartsIn({address, address + 1})) return part.function;
  return std::nullopt;
}

void PdataSource::ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) {
  ModuleRange last;
  for (const Part& part : PartsIn(range)) {
    if (std::exchange(last, part.function) != part.function) visit(part.function);
  }
}

std::optional<ModuleAddress> PdataSource::StartOf(ModuleAddress address) const {
  for (const Part& part : PartsIn({address, address + 1})) {
    FunctionEntry entry = part.entry;
    try {
      for (const UnwindInfo& info : ReadChain(image_, entry)) entry = info.parent.value_or(entry);
    } catch (const Error&) {
      return entry.range().start;
    }
    return entry.range().start;
  }
  return std::nullopt;
}

}  // namespace cairn::pdata
