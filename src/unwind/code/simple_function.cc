#include "unwind/code/simple_function.h"

#include <algorithm>

namespace cairn::code {
namespace {

using enum FramePhase;

class SimpleFollower {
 public:
  SimpleFollower(const ModuleCode& code, ModuleRange range, const DerivedRows& known)
      : code_(code), architecture_(code.architecture()), range_(range), known_(known) {}

  std::optional<SimpleFunction> Run(ModuleAddress seed, FramePhase first) {
    for (pending_ = {{seed, first}}; !pending_.empty();) {
      const auto [start, phase] = pending_.back();
      pending_.pop_back();
      if (!FollowBlock(start, phase)) return std::nullopt;
    }
    return std::move(function_);
  }

 private:
  static bool IsBare(FramePhase phase) { return phase == kBare || phase == kLeft; }

  FramePhase& PhaseAt(ModuleAddress address) {
    const size_t offset = address - range_.start;
    if (offset >= phases_.size()) phases_.resize(2 * offset + 256, kUnseen);
    return phases_[offset];
  }

  // Returns false if the rule that is known there is another.
  bool Join(ModuleAddress address, FramePhase phase) {
    const Rule* rule = known_.RuleAt(address);
    if (rule == nullptr) return true;
    if (phase != kFramed) return rule->cfa == RuleOfPhase(phase, architecture_).cfa;
    function_.joins = address;
    return rule->cfa == architecture_.frame_pointer_rule.cfa;
  }

  // kUnseen if the instruction does not belong in a simple function.
  FramePhase PhaseAfter(const Instruction& instruction, FramePhase phase) const {
    const Register fp = architecture_.fp;
    const Register sp = architecture_.sp;
    if (!instruction.Writes(fp) && (phase == kFramed || !instruction.Writes(sp)))
      return instruction.IsCall() && phase != kFramed ? kUnseen : phase;
    const auto has = [&](Effect::Kind kind, Register target, Register base, int64_t offset) {
      return std::ranges::count(instruction.effects, Effect{kind, target, base, 8, offset}) > 0;
    };
    if (phase == kBare && has(Effect::Kind::kStore, fp, sp, -8)) return kPushed;
    if (phase == kPushed && has(Effect::Kind::kCopy, fp, sp, 0)) return kFramed;
    const bool pops = has(Effect::Kind::kLoad, fp, sp, 0) && has(Effect::Kind::kCopy, sp, sp, 8);
    return phase == kFramed && pops ? kLeft : kUnseen;
  }

  bool Jump(ModuleAddress target, FramePhase phase) {
    const bool is_entry =
        IsBare(phase) && architecture_.EntryAt(code_.image(), target) == EntryHint::kSure;
    function_.has_exit |= is_entry;
    // Without a frame, a long jump is most likely a tail call.
    constexpr uint64_t kLongestBareJump = 2 << 10;
    const bool is_far = IsBare(phase) && target > function_.end + kLongestBareJump;
    if (!is_entry && !is_far && range_.Contains(target)) {
      pending_.emplace_back(target, phase);
      return true;
    }
    return Join(target, phase);
  }

  // A call that never returns may be followed by another function, and one that has no frame need
  // not contradict this one's. So the code after a call counts only if it shows that it has a
  // frame.
  bool GoesOnInFrame(ModuleAddress at) {
    constexpr int kMostInstructions = 100;
    const auto uses_frame = [&](const Effect& effect) {
      const bool pops = effect.kind == Effect::Kind::kCopy && effect.target == architecture_.sp &&
                        effect.base == architecture_.sp && effect.offset > 0;
      return pops || effect.base == architecture_.fp;
    };
    for (int left = kMostInstructions; left > 0 && range_.Contains(at); --left) {
      if (PhaseAt(at) == kFramed) return true;
      if (const Rule* rule = known_.RuleAt(at))
        return rule->cfa == architecture_.frame_pointer_rule.cfa;
      const std::optional<Instruction> next = code_.Decode(at);
      if (!next) return false;
      if (next->IsCall() || std::ranges::any_of(next->effects, uses_frame)) return true;
      if (next->Writes(architecture_.fp) || next->Writes(architecture_.sp)) return false;
      if (!next->FallsThrough() && next->flow != Flow::kJump) return false;
      at = next->flow == Flow::kJump ? next->target : next->range.end;
    }
    return false;
  }

  bool FollowBlock(ModuleAddress at, FramePhase phase) {
    for (;;) {
      if (!range_.Contains(at)) return false;
      if (const FramePhase seen = PhaseAt(at); seen != kUnseen)
        return seen == phase || (IsBare(seen) && IsBare(phase));
      if (known_.Covers(at)) return Join(at, phase);
      const std::optional<Instruction> instruction = code_.Decode(at);
      if (!instruction) return false;
      Add(instruction->range, phase);
      phase = PhaseAfter(*instruction, phase);
      at = instruction->range.end;
      if (phase == kUnseen || (instruction->JumpsDirectly() && !Jump(instruction->target, phase)))
        return false;
      if (instruction->flow == Flow::kReturn) return function_.has_exit = IsBare(phase);
      function_.has_exit |= instruction->flow == Flow::kIndirectJump && phase == kLeft;
      function_.has_switch |= instruction->flow == Flow::kIndirectJump && phase == kFramed;
      if (!instruction->FallsThrough() || (instruction->IsCall() && !GoesOnInFrame(at)))
        return true;
    }
  }

  void Add(ModuleRange instruction, FramePhase phase) {
    PhaseAt(instruction.start) = phase;
    std::vector<SimpleFunction::Run>& runs = function_.runs;
    if (runs.empty() || runs.back().range.end != instruction.start || runs.back().phase != phase)
      runs.push_back({instruction, phase});
    runs.back().range.end = instruction.end;
    function_.end = std::max(function_.end, instruction.end);
  }

  const ModuleCode& code_;
  const Architecture& architecture_;
  const ModuleRange range_;
  const DerivedRows& known_;
  std::vector<FramePhase> phases_;  // At the start of each instruction, by its offset.
  std::vector<std::pair<ModuleAddress, FramePhase>> pending_;
  SimpleFunction function_;
};

}  // namespace

std::optional<SimpleFunction> FollowSimpleFunction(const ModuleCode& code, ModuleAddress start,
                                                   ModuleRange range, FramePhase first,
                                                   const DerivedRows& known) {
  return SimpleFollower(code, range, known).Run(start, first);
}

Rule RuleOfPhase(FramePhase phase, const Architecture& architecture) {
  Rule rule = phase == kFramed ? architecture.frame_pointer_rule : architecture.entry_rule;
  if (phase == kPushed) rule.cfa.offset += sizeof(uint64_t);
  rule.lost &= architecture.callee_saved;
  rule.source = FrameSource::kCode;
  return rule;
}

}  // namespace cairn::code
