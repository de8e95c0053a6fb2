#include "unwind/module_rules.h"

#include <algorithm>

#include "unwind/cfi_source.h"

namespace cairn {
namespace {

// Looks for the debug file only when an address needs it.
class DebugFileSource : public RuleSource {
 public:
  explicit DebugFileSource(DebugImageFinder find) : find_(std::move(find)) {}

  std::optional<Rule> RuleAt(CodePoint point) override {
    if (const DebugImageFinder find = std::exchange(find_, nullptr)) {
      if (const ElfImage* image = find()) source_ = OpenDebugFrame(*image);
    }
    return source_ ? source_->RuleAt(point) : std::nullopt;
  }
  void ForEachRow(ModuleRange range, RowVisitor visit) override {
    if (source_) source_->ForEachRow(range, visit);
  }
  std::optional<ModuleRange> FunctionAt(ModuleAddress address) override {
    return source_ ? source_->FunctionAt(address) : std::nullopt;
  }
  void ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) override {
    if (source_) source_->ForEachFunction(range, visit);
  }

 private:
  DebugImageFinder find_;
  std::unique_ptr<RuleSource> source_;
};

}  // namespace

ModuleRules::ModuleRules(const Image& image, const SourceList& /*sources*/)
    : image_(image), architecture_(*ArchitectureOf(image.machine())) {}

ModuleRules::ModuleRules(const ElfImage& image, const SourceList& sources,
                         DebugImageFinder find_debug_image)
    : ModuleRules(image, sources) {
  if (sources.Has(FrameSource::kCfi)) {
    sources_.push_back(OpenEhFrame(image));
    sources_.push_back(OpenDebugFrame(image));
    sources_.push_back(std::make_unique<DebugFileSource>(std::move(find_debug_image)));
  }
  std::erase(sources_, nullptr);
  if (const auto entry = image.program_entry()) entry_routine_ = FindEntryRoutine(*entry);
}

ModuleRules::~ModuleRules() = default;

// Nothing called the entry routine, though few say so.
ModuleRange ModuleRules::FindEntryRoutine(ModuleAddress entry) {
  if (const auto function = FunctionAt(entry); function && function->start == entry) {
    return *function;
  }
  constexpr uint64_t kMaxBytes = 256;
  ModuleAddress limit = entry + kMaxBytes;
  ModuleAddress end = entry;
  while (end < limit && !FunctionAt(end)) {
    const std::optional<Instruction> instruction = architecture_.DecodeAt(image_, end);
    if (!instruction) break;
    end = instruction->range.end;
    if (!instruction->FallsThrough()) break;
    if (instruction->flow == Flow::kCall && instruction->target >= end) {
      limit = std::min(limit, instruction->target);
    }
  }
  return {entry, end};
}

std::optional<Rule> ModuleRules::FindRule(CodePoint point) {
  if (entry_routine_.Contains(point.inside())) return Rule{};
  if (auto rule = architecture_.SignalReturnRule(image_, point.pc)) return rule;
  for (const auto& source : sources_) {
    if (auto rule = source->RuleAt(point)) return rule;
  }
  return std::nullopt;
}

const Rule* ModuleRules::RuleAt(CodePoint point) {
  const std::pair key(point.pc, point.is_return);
  if (const auto found = rule_at_.find(key); found != rule_at_.end()) return found->second;
  std::optional<Rule> rule = FindRule(point);
  // A thread in a system call that never returns stands just past the end of its function.
  if (!rule && !point.is_return && architecture_.FollowsSystemCall(image_, point.pc)) {
    rule = FindRule({point.pc - 2, false});
  }
  return rule_at_[key] = rule ? &*rules_.insert(*std::move(rule)).first : nullptr;
}

void ModuleRules::ForEachRow(ModuleRange range, RowVisitor visit) {
  for (auto source = sources_.rbegin(); source != sources_.rend(); ++source) {
    (*source)->ForEachRow(range, visit);
  }
  if (entry_routine_.Overlaps(range)) visit(entry_routine_, Rule{});
}

std::optional<ModuleRange> ModuleRules::FunctionAt(ModuleAddress address) {
  for (const auto& source : sources_) {
    if (const auto function = source->FunctionAt(address)) return function;
  }
  if (entry_routine_.Contains(address)) return entry_routine_;
  return std::nullopt;
}

ModuleRules::Reach ModuleRules::FindReach(ModuleAddress target) {
  constexpr uint64_t kMaxBytes = 32 << 10;
  Reach reach;
  uint64_t scanned = 0;
  for (std::vector pending = {target}; !pending.empty();) {
    const ModuleAddress next = pending.back();
    pending.pop_back();
    if (std::ranges::any_of(reach.functions, [&](auto seen) { return seen.Contains(next); })) {
      continue;
    }
    const std::optional<ModuleRange> function = FunctionAt(next);
    if (!function || (scanned += function->size()) > kMaxBytes) return {.anywhere = true};
    reach.functions.push_back(*function);
    for (ModuleAddress at = function->start; at < function->end;) {
      const std::optional<Instruction> instruction = architecture_.DecodeAt(image_, at);
      if (!instruction) return {.anywhere = true};
      // A call within the function is how a retpoline jumps.
      const bool calls_inside = instruction->flow == Flow::kCall &&
                                function->Contains(instruction->target - 1) &&
                                instruction->target != function->end;
      if (instruction->flow == Flow::kIndirectJump || calls_inside) return {.anywhere = true};
      if (instruction->JumpsDirectly()) pending.push_back(instruction->target);
      at = instruction->range.end;
      if (at >= function->end && instruction->FallsThrough() && !instruction->IsCall()) {
        pending.push_back(at);
      }
    }
  }
  return reach;
}

bool ModuleRules::CanReach(ModuleAddress target, std::optional<ModuleAddress> callee) {
  if (image_.CodeAt(target).empty()) return false;
  if (callee) {
    const std::optional<ModuleRange> function = FunctionAt(*callee);
    if (!function || function->Contains(target)) return true;
    // A cold part can be entered by an exception, with no jump.
    const Rule* first = RuleAt({function->start, false});
    if (first == nullptr || first->cfa != architecture_.entry_rule.cfa) return true;
  }
  if (!reach_from_.contains(target)) reach_from_[target] = FindReach(target);
  const Reach& reach = reach_from_[target];
  return reach.anywhere || (callee && std::ranges::any_of(reach.functions, [&](ModuleRange range) {
                              return range.Contains(*callee);
                            }));
}

}  // namespace cairn
