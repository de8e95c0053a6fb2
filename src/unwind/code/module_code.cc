#include "unwind/code/module_code.h"

namespace cairn::code {
namespace {

constexpr int kMaxCallDepth = 8;
constexpr size_t kMaxInstructions = 600;

}  // namespace

ModuleCode::ModuleCode(const Image& image, const Architecture& architecture, Hints hints)
    : image_(image),
      architecture_(architecture),
      hints_(std::move(hints)),
      entries_(hints_.functions.begin(), hints_.functions.end()),
      pointed_at_(hints_.pointed_at.begin(), hints_.pointed_at.end()) {}

void ModuleCode::NoteTargetsOf(const Instruction& instruction) {
  if (instruction.flow == Flow::kCall) {
    if (!image_.CodeAt(instruction.target).empty()) entries_.insert(instruction.target);
  } else if (instruction.reference.value != 0 && !image_.CodeAt(instruction.reference).empty()) {
    pointed_at_.insert(instruction.reference);
  }
}

Returns ModuleCode::CallReturns(const Instruction& call, int depth) {
  if (hints_.never_return.contains(call.target)) return Returns::kNever;
  if (call.flow != Flow::kCall) return Returns::kPerhaps;
  if (const auto found = returns_.find(call.target); found != returns_.end()) return found->second;
  if (depth == kMaxCallDepth) return Returns::kPerhaps;
  returns_[call.target] = Returns::kPerhaps;
  const Returns found = Explore(call.target, depth + 1);
  return returns_[call.target] = found;
}

// Looks for a way to a return, first among the paths that pass no call in doubt.
Returns ModuleCode::Explore(ModuleAddress function, int depth) {
  absl::flat_hash_set<ModuleAddress> seen;
  std::vector<ModuleAddress> sure = {function};
  std::vector<ModuleAddress> unsure;
  Returns best = Returns::kNever;
  while (!sure.empty() || (!unsure.empty() && best == Returns::kNever)) {
    const bool is_sure = !sure.empty();
    std::vector<ModuleAddress>& pending = is_sure ? sure : unsure;
    const ModuleAddress address = pending.back();
    pending.pop_back();
    if (!seen.insert(address).second || hints_.never_return.contains(address)) continue;
    const std::optional<Instruction> instruction = Decode(address);
    if (!instruction || seen.size() > kMaxInstructions) return Returns::kPerhaps;
    if (instruction->flow == Flow::kReturn) return is_sure ? Returns::kSurely : Returns::kPerhaps;
    if (instruction->flow == Flow::kIndirectJump &&
        !hints_.never_return.contains(instruction->target)) {
      best = Returns::kPerhaps;
    }
    if (instruction->JumpsDirectly()) pending.push_back(instruction->target);
    if (!instruction->FallsThrough()) continue;
    const Returns callee =
        instruction->IsCall() ? CallReturns(*instruction, depth) : Returns::kSurely;
    if (callee == Returns::kSurely) pending.push_back(instruction->range.end);
    if (callee == Returns::kPerhaps) unsure.push_back(instruction->range.end);
  }
  return best;
}

}  // namespace cairn::code
