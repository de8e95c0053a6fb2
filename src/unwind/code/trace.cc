#include "unwind/code/trace.h"

#include <algorithm>
#include <tuple>

namespace cairn::code {
namespace {

constexpr size_t kMaxPassesOverCode = 64;
constexpr int64_t kCallAlignment = 16;
// A jump through a register is a tail call if it comes this soon after the frame is taken down.
constexpr int kMaxInstructionsAfterPop = 4;

}  // namespace

Trace::Trace(ModuleCode& code, ModuleAddress seed, KnownRules known)
    : architecture_(code.architecture()), graph_(code, seed, known) {}

void Trace::Advance(uint32_t index, Path& path) const {
  const Node& node = graph_.nodes[index];
  const Value before = path.state.sp();
  path.state.Execute(node.instruction);
  const Value after = path.state.sp();
  if (after.Is(before)) {
    path.since_pop = node.instruction.IsCall() ? INT16_MAX : path.since_pop + 1;
  } else {
    path.since_pop = after.IsNear(before) && after - before > 0 ? 0 : INT16_MAX;
  }
  path.popped &= ~node.instruction.clobbered;
  for (const Effect& effect : node.instruction.effects) {
    if (effect.kind >= Effect::Kind::kStore || effect.target >= architecture_.pc) continue;
    const bool pops = effect.kind == Effect::Kind::kLoad && path.since_pop == 0;
    path.popped = pops ? path.popped | Bit(effect.target) : path.popped & ~Bit(effect.target);
  }
  path.just_called = node.may_not_return || (path.just_called && node.instruction.is_padding);
  if (node.may_not_return) {
    ++path.doubts;
    path.last_doubt = index;
    path.sp_at_last_doubt = after;
  }
}

bool Trace::Cut(uint32_t call) {
  cut_[call] = true;
  return false;
}

bool Trace::Arrive(uint32_t index, const Path& path) {
  std::unique_ptr<Path>& block = blocks_[index];
  const std::pair key(graph_.nodes[index].instruction.range.start, index);
  if (!block) {
    block = std::make_unique<Path>(path);
    pending_.insert(key);
    return true;
  }
  // Two paths meet at different depths. One that came straight from a call is the false one.
  const Value sp = path.state.sp();
  if (sp.IsNear(block->state.sp()) && !sp.Is(block->state.sp())) {
    if (path.just_called) return Cut(path.last_doubt);
    if (block->just_called) return Cut(block->last_doubt);
  }
  const bool surer = path.doubts == 0 && block->doubts > 0;
  if (surer || (block->just_called && !path.just_called)) {
    MachineState kept = std::move(block->state);
    *block = path;
    block->state = std::move(kept);
    pending_.insert(key);
  }
  if (block->state.Meet(path.state)) pending_.insert(key);
  return true;
}

bool Trace::RunBlock(uint32_t index) {
  for (Path path = *blocks_[index]; work_left_ > 0; --work_left_) {
    const Node& node = graph_.nodes[index];
    if (!node.is_code) {
      return node.known != nullptr || !path.just_called || Cut(path.last_doubt);
    }
    // Calls keep the stack aligned. If this one does not, the last one ran into another function.
    const Value sp = path.state.sp();
    if (node.may_not_return && sp.IsNear(path.sp_at_last_doubt) &&
        (sp - path.sp_at_last_doubt) % kCallAlignment != 0) {
      const Node& after = graph_.nodes[graph_.nodes[path.last_doubt].next];
      if (after.instruction.is_padding ||
          after.instruction.range.start.value % kCallAlignment == 0) {
        return Cut(path.last_doubt);
      }
    }
    Advance(index, path);
    if (node.target != kNone) {
      Path taken = path;
      if (node.instruction.condition == Instruction::Condition::kEqual) taken.state.AssumeEqual();
      if (!Arrive(node.target, taken)) return false;
    }
    if (node.instruction.condition == Instruction::Condition::kNotEqual) path.state.AssumeEqual();
    if (node.next == kNone || cut_[index]) break;
    index = node.next;
    if (graph_.nodes[index].starts_block) return Arrive(index, path);
  }
  return true;
}

bool Trace::Propagate() {
  blocks_.clear();
  blocks_.resize(size());
  pending_.clear();
  Arrive(0, {MachineState(architecture_, symbols_)});
  while (!pending_.empty() && work_left_ > 0) {
    if (!RunBlock(pending_.extract(pending_.begin()).value().second)) return false;
  }
  return true;
}

void Trace::ForEachNode(absl::FunctionRef<void(uint32_t, const Path&)> visit) const {
  for (uint32_t first = 0; first < size(); ++first) {
    if (!blocks_[first]) continue;
    Path path = *blocks_[first];
    for (uint32_t index = first;;) {
      visit(index, path);
      const Node& node = graph_.nodes[index];
      if (node.next == kNone || cut_[index] || graph_.nodes[node.next].starts_block) break;
      Advance(index, path);
      if (node.instruction.condition == Instruction::Condition::kNotEqual) path.state.AssumeEqual();
      index = node.next;
    }
  }
}

std::optional<Trace::Exit> Trace::ExitAt(uint32_t index, const Path& path) const {
  const Node& node = graph_.nodes[index];
  const Instruction& instruction = node.instruction;
  const Value sp = path.state.sp();
  const Value start = Value::Initial(architecture_.sp);
  const bool through_pointer =
      instruction.target.value != 0 && (!sp.IsNear(start) || sp - start >= 0);
  const bool tail_call = instruction.flow == Flow::kIndirectJump &&
                         (through_pointer || path.since_pop < kMaxInstructionsAfterPop);
  if (node.known == nullptr && instruction.flow != Flow::kReturn && !tail_call) return std::nullopt;
  const Rule& rule = node.known != nullptr ? *node.known : architecture_.entry_rule;
  if (rule.IsRoot() || rule.signal_frame) return std::nullopt;
  MachineState leaving = path.state;
  if (instruction.flow == Flow::kReturn && architecture_.HasLinkRegister())
    leaving.Execute(instruction);
  Exit exit{index,
            CallerFrame::From(rule, leaving),
            path.doubts,
            path.last_doubt,
            path.sp_at_last_doubt,
            tail_call || path.just_called};
  const Register through = instruction.jumps_through;
  if (!tail_call || through == kNoRegister || architecture_.HasLinkRegister()) return exit;
  const Value target = path.state.Get(through);
  exit.blind = target.Is(Value::Initial(through));
  // No compiler pops the target of a tail call. It is the return address.
  if ((path.popped & Bit(through)) != 0) {
    exit.frame.cfa = symbols_.AddressOf(target) + architecture_.entry_rule.cfa.offset;
    exit.frame.return_address = target;
  }
  return exit;
}

std::vector<Trace::Exit> Trace::Survey() {
  habits_ = {};
  std::vector<Exit> exits;
  const Value start = Value::Initial(architecture_.sp);
  ForEachNode([&](uint32_t index, const Path& path) {
    const Node& node = graph_.nodes[index];
    const Instruction& instruction = node.instruction;
    const Value sp = path.state.sp();
    const bool in_first_frame = sp.IsNear(start);
    habits_.meets_data |= !node.is_code && node.known == nullptr;
    habits_.pops_first |= in_first_frame && sp - start > 0;
    habits_.replaces_sp |=
        !in_first_frame || std::ranges::any_of(instruction.effects, [&](const Effect& effect) {
          return effect.kind == Effect::Kind::kCopy && effect.target == architecture_.sp &&
                 effect.base == architecture_.fp;
        });
    habits_.realigns |= !in_first_frame && path.state.Get(architecture_.fp).IsNear(start);
    if (node.may_not_return && path.doubts == 0 && in_first_frame && !habits_.depth_at_first_call) {
      habits_.depth_at_first_call = start - sp;
    }
    if (std::optional<Exit> exit = ExitAt(index, path)) exits.push_back(*exit);
  });
  return exits;
}

bool Trace::IsAlignedAt(Value sp, Value cfa) const {
  return !sp.IsNear(cfa) || (cfa - sp) % kCallAlignment == 0;
}

// Absent if a call was cut.
std::optional<Trace::Outcome> Trace::Judge(const Rule* assumed, std::vector<Exit> exits) {
  const MachineState initial(architecture_, symbols_);
  // An exit by the frame pointer may take down a caller's frame too, so a plain return goes first.
  std::ranges::stable_sort(exits, {}, [&](const Exit& exit) {
    const bool is_plain = exit.frame.cfa.IsNear(initial.sp()) &&
                          symbols_.AddressOf(exit.frame.return_address).IsNear(initial.sp());
    return std::tuple(exit.tentative, exit.doubts, !is_plain);
  });
  if (assumed != nullptr) {
    frame_ = CallerFrame::From(*assumed, initial);
  } else {
    const auto usable = std::ranges::find_if(exits, [&](const Exit& exit) {
      const Value sp = initial.sp();
      return (!exit.frame.cfa.IsNear(sp) || exit.frame.cfa - sp >= 0) &&
             (!exit.tentative || IsAlignedAt(exit.sp_at_last_doubt, exit.frame.cfa)) &&
             RuleFor(exit.frame, initial);
    });
    if (usable == exits.end()) {
      return std::ranges::all_of(exits, &Exit::tentative) ? Outcome::kOpen : Outcome::kContradicted;
    }
    if (!IsAlignedAt(usable->sp_at_last_doubt, usable->frame.cfa)) {
      Cut(usable->last_doubt);
      return std::nullopt;
    }
    frame_ = usable->frame;
    habits_.leaves_blindly = usable->blind;
  }

  confirming_exits_.clear();
  for (const Exit& exit : exits) {
    if (exit.frame.cfa.Is(frame_.cfa) && exit.frame.return_address.Is(frame_.return_address)) {
      confirming_exits_.push_back(exit.node);
      for (Register number = 0; number < architecture_.pc && !exit.tentative; ++number) {
        if (!exit.frame.saved[number].Is(frame_.saved[number])) habits_.unrestored |= Bit(number);
      }
    } else if (exit.tentative) {
      continue;
    } else if (!exit.frame.cfa.IsNear(frame_.cfa) || exit.frame.cfa.Is(frame_.cfa)) {
      habits_.leaves_unbalanced = true;
    } else if (exit.last_doubt != kNone) {
      Cut(exit.last_doubt);
      return std::nullopt;
    } else {
      return Outcome::kContradicted;
    }
  }
  frame_.fixed_size = !confirming_exits_.empty() && !habits_.replaces_sp;
  return confirming_exits_.empty() ? Outcome::kOpen : Outcome::kConfirmed;
}

Trace::Outcome Trace::Run(const Rule* assumed) {
  if (size() == 0 || !graph_.nodes[0].is_code) return Outcome::kContradicted;
  cut_.assign(size(), false);
  work_left_ = size() * kMaxPassesOverCode;
  while (work_left_ > size()) {
    work_left_ -= size() / 4 + 1;
    if (!Propagate() || work_left_ == 0) continue;
    if (const std::optional<Outcome> outcome = Judge(assumed, Survey())) return *outcome;
  }
  return Outcome::kContradicted;
}

bool Trace::StartsAtEntry() const {
  const Value cfa = Value::Initial(architecture_.sp) + architecture_.entry_rule.cfa.offset;
  return frame_.cfa.Is(cfa);
}

std::optional<Rule> Trace::RuleAtSeed() const { return RuleFor(frame_, blocks_[0]->state); }

std::vector<bool> Trace::NodesThatReach(const std::vector<uint32_t>& exits) const {
  std::vector<std::pair<uint32_t, uint32_t>> backward;
  for (uint32_t index = 0; index < size(); ++index) {
    const Node& node = graph_.nodes[index];
    if (node.next != kNone && !cut_[index]) backward.emplace_back(node.next, index);
    if (node.target != kNone) backward.emplace_back(node.target, index);
  }
  std::ranges::sort(backward);
  std::vector<bool> reaches(size());
  for (std::vector<uint32_t> pending = exits; !pending.empty();) {
    const uint32_t index = pending.back();
    pending.pop_back();
    if (reaches[index]) continue;
    reaches[index] = true;
    for (const auto& [to, from] :
         std::ranges::equal_range(backward, index, {}, &std::pair<uint32_t, uint32_t>::first)) {
      pending.push_back(from);
    }
  }
  return reaches;
}

void Trace::ForEachStep(absl::FunctionRef<void(const Step&)> visit) const {
  const std::vector<bool> borne_out = NodesThatReach(confirming_exits_);
  ForEachNode([&](uint32_t index, const Path& path) {
    const Node& node = graph_.nodes[index];
    if (node.is_code) visit({node.instruction, path.state, path.doubts == 0 || borne_out[index]});
  });
}

}  // namespace cairn::code
