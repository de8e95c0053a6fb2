#include "unwind/code/code_source.h"

#include <algorithm>

namespace cairn::code {
namespace {

using Outcome = Trace::Outcome;

constexpr uint64_t kChunkBytes = 8 << 10;
// With so many more simple frames than other code, a module is taken to keep frame pointers
// throughout. A runtime's hand-made routines often have such frames too, but need the sweeps.
constexpr int64_t kScoreOfFramePointers = 200;
// How far back the entry of a function that has no exit is looked for.
constexpr uint64_t kWideBytes = 128 << 10;
// Traces that fail can go over the same bytes again and again; this bounds them.
constexpr int64_t kWorkForEachByte = 8;

ModuleRange Around(ModuleAddress address, uint64_t before, uint64_t after) {
  return {address - std::min(before, address.value), address + after};
}

// The members of an ordered set that lie in a range. A copy, since the set may grow meanwhile.
std::vector<ModuleAddress> Within(const absl::btree_set<ModuleAddress>& set, ModuleRange range) {
  return {set.lower_bound(range.start), set.lower_bound(range.end)};
}

// Some linkers fill the space before a function with zeros. On x86-64, the last of them would pass
// for the start of an instruction, and hide the function's own first one.
bool EndsZeroPadding(const Image& image, ModuleAddress address) {
  constexpr uint64_t kLeastFunctionAlignment = 4;
  const Bytes code = image.CodeAt(address);
  return (address.value + 1) % kLeastFunctionAlignment == 0 && !code.empty() && code[0] == 0;
}

const Rule* Commonest(const std::vector<const Rule*>& rules) {
  absl::flat_hash_map<const Rule*, size_t> counts;
  const Rule* best = nullptr;
  size_t most = 0;
  for (const Rule* rule : rules) {
    if (++counts[rule] > most) std::tie(best, most) = std::pair(rule, counts[rule]);
  }
  return best;
}

// A function may save some registers only on the way to its longer calls, which are also the ones
// that have landing pads.
const Rule* FullestOfCommonestFrame(const std::vector<const Rule*>& rules) {
  const Rule* best = Commonest(rules);
  for (const Rule* rule : rules) {
    if (rule != nullptr && best != nullptr && rule->cfa == best->cfa &&
        rule->saved.size() > best->saved.size())
      best = rule;
  }
  return best;
}

}  // namespace

std::vector<ModuleRange> CodeSource::GapsIn(ModuleRange range) {
  std::vector<ModuleRange> areas = code_.hints().sections;
  for (const Segment& segment : code_.image().segments()) {
    if (!segment.executable || !code_.hints().sections.empty()) continue;
    areas.push_back({segment.range.start, segment.range.start + segment.bytes.size()});
  }
  std::vector<ModuleRange> gaps;
  for (ModuleRange area : areas) {
    area = area.Within(range);
    area = area.Within({area.start, area.start + code_.image().CodeAt(area.start).size()});
    if (area.empty()) continue;
    std::vector<ModuleRange> covered = {{area.end, area.end}};
    tables_.ForEachFunction(area, [&](ModuleRange function) { covered.push_back(function); });
    std::ranges::sort(covered, {}, &ModuleRange::start);
    for (const ModuleRange function : covered) {
      if (area.start < function.start) gaps.push_back({area.start, function.start});
      area.start = std::max(area.start, function.end);
    }
  }
  return gaps;
}

void CodeSource::Sweep(ModuleRange gap, bool starts_at_instruction,
                       std::vector<ModuleAddress>& seeds) {
  // Decoding that starts inside an instruction falls into step within a few more.
  constexpr uint64_t kRunUpBytes = 96;
  ModuleAddress at = starts_at_instruction ? gap.start : Around(gap.start, kRunUpBytes, 0).start;
  auto entry = code_.entries().upper_bound(at);
  ModuleAddress next_entry = entry != code_.entries().end() ? *entry : gap.end;
  for (bool can_start = starts_at_instruction; at < gap.end;) {
    const std::optional<Instruction> instruction =
        can_start && EndsZeroPadding(code_.image(), at) ? std::nullopt : code_.Decode(at);
    if (instruction && gap.Contains(at) && !instruction->is_padding) {
      if (can_start) seeds.push_back(at);
      code_.NoteTargetsOf(*instruction);
    }
    can_start = !instruction || !instruction->FallsThrough() || instruction->IsCall() ||
                (instruction->is_padding && can_start);
    at = instruction ? instruction->range.end : at + 1;
    if (at >= next_entry) {
      at = next_entry;
      entry = code_.entries().upper_bound(at);
      next_entry = entry != code_.entries().end() ? *entry : gap.end;
    }
  }
}

// The surest seeds go first, and later ones build on their rules.
void CodeSource::Analyse(ModuleRange range) {
  const std::vector<ModuleRange> gaps = GapsIn(range);
  std::vector<ModuleAddress> seeds;
  work_left_ = FlowGraph::kMaxNodes;
  for (const ModuleRange gap : gaps) {
    work_left_ += static_cast<int64_t>(gap.size()) * kWorkForEachByte;
    const bool continues = gap.start == range.start && !GapsIn({gap.start - 1, gap.start}).empty();
    Sweep(gap, !continues, seeds);
  }
  for (const auto& [address, rule] : code_.hints().rules) {
    if (range.Contains(address)) TraceAssuming(address, rule);
  }
  for (const ModuleRange gap : gaps) {
    for (const ModuleAddress entry : Within(code_.entries(), gap)) {
      TraceAssuming(entry, code_.architecture().entry_rule);
    }
  }
  for (const ModuleRange gap : gaps) {
    for (const ModuleAddress address : code_.PointedAtIn(gap)) {
      TraceToExits(address, /*entries_only=*/true);
      seeds.push_back(address);
    }
  }
  std::ranges::sort(seeds);
  // A block that is jumped to is best reached from its function, which may come later.
  std::ranges::stable_partition(seeds, [&](ModuleAddress seed) { return !code_.IsJumpedTo(seed); });
  for (const ModuleAddress seed : seeds) {
    if (!rows_.Covers(seed)) TraceToExits(seed, /*entries_only=*/false);
  }
}

void CodeSource::AnalyseAround(ModuleAddress address, uint64_t before, uint64_t after) {
  const ModuleRange range = Around(address, before, after + 1).Within(code_.image().CodeExtent());
  ModuleRange fresh;
  for (uint64_t chunk = range.start.value / kChunkBytes; chunk * kChunkBytes < range.end.value;
       ++chunk) {
    const ModuleAddress start(chunk * kChunkBytes);
    if (swept_chunks_.insert(chunk).second) {
      fresh = {fresh.empty() ? start : fresh.start, start + kChunkBytes};
    } else if (!fresh.empty()) {
      Analyse(std::exchange(fresh, {}));
    }
  }
  if (!fresh.empty()) Analyse(fresh);
}

// It is jumped to, or follows a call that has no rule yet, so its frame is set up elsewhere.
bool CodeSource::ContinuesOtherCode(ModuleAddress seed) {
  if (code_.IsJumpedTo(seed)) return true;
  const std::optional<CallSite> site = code_.architecture().CallBefore(code_.image(), seed);
  const std::optional<Instruction> call = site ? code_.Decode(site->start) : std::nullopt;
  return call && !rows_.Covers(site->start) && code_.CallReturns(*call) != Returns::kNever;
}

void CodeSource::GuessOpenSeeds(ModuleRange range) {
  work_left_ = static_cast<int64_t>(FlowGraph::kMaxNodes + range.size() * kWorkForEachByte);
  for (const bool jumped_to : {false, true}) {
    for (const ModuleAddress seed : Within(open_seeds_, range)) {
      if (ContinuesOtherCode(seed) != jumped_to) continue;
      open_seeds_.erase(seed);
      if (!rows_.Covers(seed)) TraceByHabits(seed);
    }
  }
}

const Rule* CodeSource::KnownAt(ModuleAddress address) {
  return rows_.StartsAt(address) ? rows_.RuleAt(address) : tables_.RuleAt(address);
}

// A jump to an entry is a tail call, which ends the function.
const Rule* CodeSource::KnownOrEntryAt(ModuleAddress address) {
  const Rule* known = KnownAt(address);
  return known == nullptr && code_.entries().contains(address) ? &code_.architecture().entry_rule
                                                               : known;
}

void CodeSource::TraceAssuming(ModuleAddress seed, const Rule& rule) {
  if (work_left_ < 0 || tables_.RuleAt(seed) != nullptr) return;
  if (const Rule* known = KnownAt(seed)) {
    // It was reached by a tail call, or is the middle of a helper.
    if (known->cfa == rule.cfa) functions_.try_emplace(seed, Function{seed, true});
    return;
  }
  Trace trace(code_, seed, [this](ModuleAddress at) { return KnownOrEntryAt(at); });
  work_left_ -= static_cast<int64_t>(trace.size());
  const Outcome outcome = trace.Run(&rule);
  if (outcome == Outcome::kConfirmed || (outcome == Outcome::kOpen && !trace.habits().meets_data)) {
    Keep(trace, seed, !trace.habits().meets_data);
  }
}

void CodeSource::TraceToExits(ModuleAddress seed, bool entries_only) {
  if (work_left_ < 0 || rows_.StartsAt(seed)) return;
  Trace trace(code_, seed, [this](ModuleAddress at) { return KnownOrEntryAt(at); });
  work_left_ -= static_cast<int64_t>(trace.size());
  const Outcome outcome = trace.Run(nullptr);
  if (generated_ ? trace.habits().leaves_blindly : trace.habits().meets_data) return;
  if (outcome == Outcome::kOpen) open_seeds_.insert(seed);
  if (outcome == Outcome::kOpen && generated_) TraceFromEntry(seed, trace);
  if (outcome != Outcome::kConfirmed || (entries_only && !trace.StartsAtEntry())) return;
  constexpr size_t kFewestInFunction = 6;
  Keep(trace, seed, trace.size() >= kFewestInFunction && !trace.habits().leaves_unbalanced);
}

const CodeSource::Function* CodeSource::FunctionEndingAt(ModuleAddress address) const {
  constexpr uint64_t kMaxPaddingBytes = 15;
  auto function = functions_.upper_bound(address);
  if (function == functions_.begin()) return nullptr;
  --function;
  return address <= function->second.end + kMaxPaddingBytes ? &function->second : nullptr;
}

// No exit follows the seed. It is a function that never returns or ends in a computed jump, or a
// block of the function around it: a case of a switch, or the landing pad of an exception.
void CodeSource::TraceByHabits(ModuleAddress seed) {
  if (work_left_ < 0) return;
  Trace trace(code_, seed, [this](ModuleAddress at) { return KnownOrEntryAt(at); });
  work_left_ -= static_cast<int64_t>(trace.size());
  const Outcome outcome = trace.Run(nullptr);
  if (outcome == Outcome::kConfirmed) Keep(trace, seed, false);
  if (outcome != Outcome::kOpen) return;

  const Trace::Habits habits = trace.habits();
  const Rule& entry_rule = code_.architecture().entry_rule;
  const Function* around = FunctionEndingAt(seed);
  const Rule* dispatch = around != nullptr ? around->at_dispatch : nullptr;
  const bool jumped_to = ContinuesOtherCode(seed);
  const int64_t depth = habits.depth_at_first_call.value_or(0);
  const bool builds_frame =
      habits.realigns || (depth > 0 && (depth + entry_rule.cfa.offset) % 16 == 0);
  const Rule* assumed = nullptr;
  if (builds_frame && !habits.pops_first) {
    assumed = &entry_rule;
  } else if (jumped_to) {
    return;
  } else if (habits.depth_at_first_call) {
    assumed = around != nullptr ? around->at_calls : nullptr;
  } else if (dispatch != nullptr || !habits.pops_first) {
    assumed = dispatch != nullptr ? dispatch : &entry_rule;
  }
  if (assumed != nullptr && trace.Run(assumed) != Outcome::kContradicted) {
    Keep(trace, seed, builds_frame);
  }
}

void CodeSource::Keep(const Trace& trace, ModuleAddress seed, bool surely_code) {
  std::vector<ModuleRange> instructions;
  std::vector<const Rule*> at_calls;
  std::vector<const Rule*> at_dispatch;
  bool has_computed_jump = false;
  const Formula& entry_cfa = code_.architecture().entry_rule.cfa;
  trace.ForEachStep([&](const Trace::Step& step) {
    const Instruction& instruction = step.instruction;
    const std::optional<Rule> rule = RuleFor(trace.frame(), step.state);
    rows_.Set(instruction.range, rule);
    instructions.push_back(instruction.range);
    has_computed_jump |= instruction.flow == Flow::kIndirectJump;
    if (!rule) return;
    if (observer_) observer_(step, trace.frame());
    if (instruction.IsCall()) at_calls.push_back(rows_.RuleAt(instruction.range.start));
    if (instruction.flow == Flow::kIndirectJump && rule->cfa != entry_cfa) {
      at_dispatch.push_back(rows_.RuleAt(instruction.range.start));
    }
  });

  // A block that lies inside a function, or is not entered as one, belongs to the one before it.
  auto owner = functions_.upper_bound(seed);
  const bool follows = FunctionEndingAt(seed) != nullptr;
  if (follows) --owner;
  const bool inside = follows && seed < owner->second.end && !code_.entries().contains(seed);
  if (!follows || (trace.StartsAtEntry() && !inside)) {
    owner =
        functions_.try_emplace(seed, Function{seed, surely_code && trace.StartsAtEntry()}).first;
  }
  Function& function = owner->second;
  std::ranges::sort(instructions, {}, &ModuleRange::start);
  if (owner->first != seed && !function.has_computed_jump && !code_.IsJumpedTo(seed) &&
      !code_.architecture().CallBefore(code_.image(), seed)) {
    NoteStrayCode(instructions);
  } else {
    function.has_computed_jump |= has_computed_jump;
  }
  if (function.at_calls == nullptr) function.at_calls = FullestOfCommonestFrame(at_calls);
  if (function.at_dispatch == nullptr) function.at_dispatch = Commonest(at_dispatch);
  // It ends before the next function, and before a part that the linker put elsewhere.
  constexpr uint64_t kLargestHole = 16 << 10;
  const auto next_entry = code_.entries().upper_bound(seed);
  for (const ModuleRange instruction : instructions) {
    if (next_entry != code_.entries().end() && instruction.start >= *next_entry) break;
    if (instruction.start > function.end + kLargestHole) break;
    function.end = std::max(function.end, instruction.end);
  }
}

void CodeSource::NoteStrayCode(const std::vector<ModuleRange>& instructions) {
  for (auto run = instructions.begin(); run != instructions.end();) {
    ModuleRange range = *run;
    while (++run != instructions.end() && run->start <= range.end) range.end = run->end;
    strays_.try_emplace(range.start, Stray{range.end, instructions.front().start});
  }
}

std::optional<Rule> CodeSource::RuleAt(CodePoint point) {
  const ModuleAddress inside = point.inside();
  const auto analysed = [&] {
    return point.is_return ? rows_.Covers(inside) : rows_.StartsAt(inside);
  };
  const auto call = point.is_return && !analysed()
                        ? code_.architecture().CallBefore(code_.image(), point.pc)
                        : std::nullopt;
  const ModuleAddress seed = call ? call->start : point.pc;
  const auto trace_from_point = [&] {
    work_left_ = FlowGraph::kMaxNodes;
    if (!point.is_return || call) TraceToExits(seed, /*entries_only=*/false);
    open_seeds_.erase(seed);
  };
  if (!analysed() && !generated_ && (!point.is_return || call)) TrySimple(seed, inside);
  // Where most functions have such a frame, the rest are few and far between, and a sweep is
  // wasted.
  if (!analysed() && simple_score_ > kScoreOfFramePointers) trace_from_point();
  if (!analysed() && !generated_) AnalyseAround(inside, kChunkBytes / 2, 0);
  if (!analysed()) trace_from_point();
  if (!analysed() && !generated_) {
    // Where frame pointers are kept, the full walker has a good guess of its own.
    const uint64_t before = simple_score_ > kScoreOfFramePointers ? kChunkBytes : kWideBytes;
    AnalyseAround(inside, before, kChunkBytes);
    GuessOpenSeeds(Around(inside, before, kChunkBytes));
  }
  const Rule* rule = analysed() ? rows_.RuleAt(inside) : nullptr;
  if (rule != nullptr) return *rule;
  return analysed() && !point.is_return && !generated_ ? RuleByWayOut(point.pc) : std::nullopt;
}

// A trace from a function's entry can lose the frame, as where paths of different depths meet. The
// last instructions of the function still show it, by the way in which they leave.
std::optional<Rule> CodeSource::RuleByWayOut(ModuleAddress address) {
  Trace trace(code_, address, [this](ModuleAddress at) { return KnownOrEntryAt(at); });
  if (trace.Run(nullptr) != Outcome::kConfirmed || trace.habits().leaves_unbalanced ||
      trace.habits().meets_data) {
    return std::nullopt;
  }
  return trace.RuleAtSeed();
}

std::optional<ModuleRange> CodeSource::FunctionAt(ModuleAddress address) {
  if (!rows_.Covers(address) && !generated_) AnalyseAround(address, kChunkBytes, 0);
  std::optional<ModuleRange> found;
  ForEachFunction({address, address + 1}, [&](ModuleRange function) { found = function; });
  if (auto run = strays_.upper_bound(address); found && run != strays_.begin()) {
    const Stray& stray = (--run)->second;
    if (address < stray.end && stray.start > found->start) found = {stray.start, stray.end};
  }
  return rows_.Covers(address) ? found : std::nullopt;
}

void CodeSource::ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) {
  auto function = functions_.upper_bound(range.start);
  if (function != functions_.begin()) --function;
  for (; function != functions_.end() && function->first < range.end; ++function) {
    ModuleRange extent{function->first, std::max(function->second.end, function->first + 1)};
    const auto next = std::next(function);
    const ModuleAddress limit = next != functions_.end() ? next->first : ModuleAddress(UINT64_MAX);
    while (extent.end < limit && rows_.Covers(extent.end)) extent.end = extent.end + 1;
    extent.end = std::min(extent.end, limit);
    if (extent.Overlaps(range)) visit(extent);
  }
}

void CodeSource::AnalyseAll(Observer observer) {
  observer_ = std::move(observer);
  const ModuleRange all = code_.image().CodeExtent();
  Analyse(all);
  GuessOpenSeeds(all.Within({all.start, all.start + (uint64_t{1} << 32)}));
  observer_ = nullptr;
}

}  // namespace cairn::code
