#include "unwind/code/module_code.h"

#include <algorithm>
#include <utility>

namespace cairn::code {
namespace {

constexpr int kMaxCallDepth = 8;
constexpr size_t kMaxInstructions = 600;

}  // namespace

ModuleCode::ModuleCode(const Image& image, const Architecture& architecture, Hints hints)
    : image_(image),
      architecture_(architecture),
      hints_(std::move(hints)),
      entries_(hints_.functions.begin(), hints_.functions.end()) {
  for (const ModuleAddress address : std::exchange(hints_.pointed_at, {}))
    pointed_at_[address.value / kPageBytes].offsets.push_back(address.value % kPageBytes);
}

std::vector<uint16_t>& ModuleCode::PointedAtPage::InOrder() {
  if (!std::exchange(is_in_order, true)) {
    std::ranges::sort(offsets);
    offsets.erase(std::ranges::unique(offsets).begin(), offsets.end());
  }
  return offsets;
}

void ModuleCode::NotePointedAt(ModuleAddress address) {
  std::vector<uint16_t>& offsets = pointed_at_[address.value / kPageBytes].InOrder();
  const auto offset = static_cast<uint16_t>(address.value % kPageBytes);
  const auto next = std::ranges::lower_bound(offsets, offset);
  if (next == offsets.end() || *next != offset) offsets.insert(next, offset);
}

bool ModuleCode::IsPointedAt(ModuleAddress address) const {
  const auto page = pointed_at_.find(address.value / kPageBytes);
  return page != pointed_at_.end() &&
         std::ranges::binary_search(page->second.InOrder(), address.value % kPageBytes);
}

std::vector<ModuleAddress> ModuleCode::PointedAtIn(ModuleRange range) const {
  std::vector<ModuleAddress> addresses;
  for (ModuleAddress start = range.start - range.start.value % kPageBytes; start < range.end;
       start = start + kPageBytes) {
    const auto page = pointed_at_.find(start.value / kPageBytes);
    if (page == pointed_at_.end()) continue;
    for (const uint16_t offset : page->second.InOrder()) {
      if (range.Contains(start + offset)) addresses.push_back(start + offset);
    }
  }
  return addresses;
}

void ModuleCode::NoteTargetsOf(const Instruction& instruction) {
  if (instruction.flow == Flow::kCall) {
    if (!image_.CodeAt(instruction.target).empty()) entries_.insert(instruction.target);
  } else if (instruction.JumpsDirectly()) {
    ModuleAddress& last = last_jump_to_[instruction.target];
    last = std::max(last, instruction.range.start);
  } else if (instruction.reference.value != 0 && !image_.CodeAt(instruction.reference).empty()) {
    NotePointedAt(instruction.reference);
  }
}

// Whether another function, or the cold part of one, begins here, perhaps after padding.
bool ModuleCode::StartsOtherCode(ModuleAddress address) const {
  constexpr int kMaxPadding = 32;
  for (int i = 0; i < kMaxPadding; ++i) {
    if (entries_.contains(address) || IsPointedAt(address)) return true;
    if (const auto jump = last_jump_to_.find(address); jump != last_jump_to_.end()) {
      const auto between = entries_.upper_bound(address);
      if (between != entries_.end() && *between <= jump->second) return true;
    }
    const std::optional<Instruction> instruction = Decode(address);
    if (!instruction || !instruction->is_padding) return !instruction;
    address = instruction->range.end;
  }
  return false;
}

Returns ModuleCode::CallReturns(const Instruction& call, bool has_frame, int depth) {
  if (hints_.never_return.contains(call.target)) return Returns::kNever;
  const Returns callee =
      call.flow == Flow::kCall ? FunctionReturns(call.target, depth) : Returns::kPerhaps;
  if (callee == Returns::kNever || !StartsOtherCode(call.range.end)) return callee;
  // A function that can return need not do so here. Only assembly without a frame can go on.
  if (callee == Returns::kSurely && !has_frame) return depth > 0 ? callee : Returns::kPerhaps;
  // A cold part can jump back to just after a call, which must not make its function noreturn.
  return depth > 0 && last_jump_to_.contains(call.range.end) ? callee : Returns::kNever;
}

Returns ModuleCode::FunctionReturns(ModuleAddress function, int depth) {
  if (const auto found = returns_.find(function); found != returns_.end()) return found->second;
  if (depth == kMaxCallDepth) return Returns::kPerhaps;
  returns_[function] = Returns::kPerhaps;
  const Returns found = Explore(function, depth + 1);
  return returns_[function] = found;
}

// Looks for a way to a return, first among the paths that pass no call in doubt.
Returns ModuleCode::Explore(ModuleAddress function, int depth) {
  absl::flat_hash_set<ModuleAddress> seen;
  std::vector<ModuleAddress> sure = {function};
  std::vector<ModuleAddress> unsure;
  Returns best = Returns::kNever;
  bool has_frame = false;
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
    has_frame |= std::ranges::any_of(instruction->effects, [&](const Effect& effect) {
      return effect.kind == Effect::Kind::kCopy && effect.target == architecture_.sp;
    });
    if (instruction->JumpsDirectly()) pending.push_back(instruction->target);
    if (!instruction->FallsThrough()) continue;
    const Returns callee =
        instruction->IsCall() ? CallReturns(*instruction, has_frame, depth) : Returns::kSurely;
    if (callee == Returns::kSurely) pending.push_back(instruction->range.end);
    if (callee == Returns::kPerhaps) unsure.push_back(instruction->range.end);
  }
  return best;
}

}  // namespace cairn::code
