#include "unwind/walk/frame_record.h"

#include <algorithm>

#include "unwind/walk/caller_check.h"

namespace cairn {
namespace {

// A switch that makes no call leaves no return address behind, nor does a call that has only put it
// in a link register. Then only the place of the record shows that it is on another stack.
bool IsTooFar(const RulelessFrame& frame, ProcessRange own_stack) {
  const bool is_on_own_stack = own_stack.Contains(frame.sp());
  if (!is_on_own_stack && own_stack.Contains(frame.fp())) return true;
  // Where a rule has found no return address, the bottom of a fiber is likely.
  const bool may_be_bottom =
      frame.has_rule_failed && !(frame.location.generated && is_on_own_stack);
  return frame.fp() - frame.sp() > (may_be_bottom ? 8 << 10 : 1 << 20);
}

// Generated code has conventions of its own, and most runtimes keep nothing.
RegisterSet KeptByCalls(const RulelessFrame& frame) {
  return frame.location.generated ? 0 : frame.architecture.callee_saved;
}

// Whether the code may yet jump to a value that these registers hold, or put it on the stack.
bool MayUseAsAddress(const RulelessFrame& frame, RegisterSet holders) {
  constexpr size_t kMostInstructions = 2000;
  if (frame.location.rules == nullptr) return true;
  const Architecture& architecture = frame.architecture;
  absl::flat_hash_set<std::pair<ModuleAddress, RegisterSet>> seen;
  for (std::vector pending = {std::pair(frame.location.address, holders)}; !pending.empty();) {
    auto [at, held] = pending.back();
    pending.pop_back();
    if (held == 0 || !seen.emplace(at, held).second) continue;
    const auto instruction = architecture.DecodeAt(frame.location.rules->image(), at);
    if (!instruction || seen.size() > kMostInstructions) return true;
    const auto holds = [&](Register number) {
      return number < kMaxRegisters && (held & Bit(number)) != 0;
    };
    if (holds(instruction->jumps_through)) return true;
    for (const Effect& effect : instruction->effects) {
      if (effect.kind == Effect::Kind::kStore && holds(effect.target)) return true;
      if (effect.kind >= Effect::Kind::kStore || effect.target >= kMaxRegisters) continue;
      const bool copies = effect.kind == Effect::Kind::kCopy && holds(effect.base);
      held = copies ? held | Bit(effect.target) : held & ~Bit(effect.target);
    }
    held &= ~instruction->clobbered;
    if (instruction->IsCall()) held &= KeptByCalls(frame);
    if (instruction->FallsThrough()) pending.emplace_back(instruction->range.end, held);
    if (instruction->JumpsDirectly()) pending.emplace_back(instruction->target, held);
  }
  return false;
}

// Whether the code from the routine's entry up to the address makes no record, or has since put
// something else in the frame pointer. It is false if no entry is near.
bool LacksRecordSinceEntry(const code::ModuleCode& code, ModuleAddress address) {
  constexpr uint64_t kMostBytes = 512;
  const Architecture& architecture = code.architecture();
  ModuleAddress at = address;
  for (; !code.entries().contains(at) && !code.IsPointedAt(at); at = at - 1) {
    if (address - at == kMostBytes) return false;
  }
  bool made_record = false;
  bool has_record = false;
  while (at < address) {
    const std::optional<Instruction> instruction = code.Decode(at);
    if (!instruction) return false;
    if (instruction->Writes(architecture.fp)) {
      has_record = std::ranges::any_of(instruction->effects, [&](const Effect& effect) {
        return effect.kind == Effect::Kind::kCopy && effect.target == architecture.fp &&
               effect.base == architecture.sp;
      });
      made_record |= has_record;
    }
    // What follows an exit is reached from inside the frame.
    if (!instruction->FallsThrough()) has_record = made_record;
    at = instruction->range.end;
  }
  return !has_record;
}

class RecordCheck {
 public:
  RecordCheck(const RulelessFrame& frame, const Memory& memory, CodeMap& code)
      : frame_(frame), architecture_(frame.architecture), memory_(memory), code_(code) {}

  bool HasOtherOwner(ProcessRange own_stack) {
    const ProcessAddress sp = frame_.sp();
    const ProcessAddress fp = frame_.fp();
    caller_ = Locate(memory_.ReadWord(fp + sizeof(uint64_t)));
    if (!caller_) return true;
    // A page of a large frame may never have been touched. Elsewhere, a hole parts two stacks.
    const bool is_one_stack = own_stack.Contains(sp) && own_stack.Contains(fp);
    for (ProcessAddress slot = PastAdapter(sp, fp); slot < fp; slot = slot + sizeof(uint64_t)) {
      const std::optional<uint64_t> word = memory_.ReadWord(slot);
      if (word ? IsRival(word, slot < frame_.unextended_sp) : !is_one_stack) return true;
    }
    RegisterSet holders = 0;
    for (Register number = 0; number < architecture_.pc; ++number) {
      if (IsRival(frame_.registers.Get(number), false)) holders |= Bit(number);
    }
    if (frame_.is_return) holders &= KeptByCalls(frame_);
    return holders != 0 && MayUseAsAddress(frame_, holders);
  }

 private:
  std::optional<CodeLocation> Locate(std::optional<uint64_t> word) {
    return code_.LocateFrame(ProcessAddress(word.value_or(0) & architecture_.address_mask), true);
  }

  // An adapter between two kinds of generated code may push the return address again, below a gap
  // that holds old words. The frame itself starts above the first copy.
  ProcessAddress PastAdapter(ProcessAddress sp, ProcessAddress fp) const {
    constexpr uint64_t kLargestGap = 64;
    if (!frame_.has_generated_callee || !frame_.location.generated) return sp;
    for (ProcessAddress slot = sp; slot < std::min(sp + kLargestGap, fp);
         slot = slot + sizeof(uint64_t)) {
      if (memory_.ReadWord(slot) == frame_.registers.Get(architecture_.pc))
        return slot + sizeof(uint64_t);
    }
    return sp;
  }

  // Whether the word may return from this frame, or into the function that owns the record.
  bool IsRival(std::optional<uint64_t> word, bool may_be_callees) {
    // A copy of the frame's own address shows no other function.
    if (word == frame_.registers.Get(architecture_.pc)) return false;
    const std::optional<CodeLocation> at = Locate(word);
    if (!at) return false;
    const bool follows_call =
        at->rules == nullptr || architecture_.CallBefore(at->rules->image(), at->address);
    // An interpreter's return addresses follow no call, but nor do the pointers among its locals.
    if (!follows_call && may_be_callees) return false;
    return CheckCall(*at, frame_.location, frame_.is_return) != Called::kNo ||
           (follows_call && CheckCall(*caller_, *at, true) != Called::kNo);
  }

  const RulelessFrame& frame_;
  const Architecture& architecture_;
  const Memory& memory_;
  CodeMap& code_;
  std::optional<CodeLocation> caller_;  // The one that the record names.
};

}  // namespace

bool MayBeAnothersRecord(const RulelessFrame& frame, const Memory& memory, CodeMap& code,
                         ProcessRange own_stack) {
  const CodeLocation& here = frame.location;
  if (IsTooFar(frame, own_stack)) return true;
  // A switch of stacks may have put its return address away, where no search finds it.
  if (!frame.is_return && !here.generated && here.rules != nullptr &&
      LacksRecordSinceEntry(here.rules->Code(), here.address)) {
    return true;
  }
  return RecordCheck(frame, memory, code).HasOtherOwner(own_stack);
}

}  // namespace cairn
