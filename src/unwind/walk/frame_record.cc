#include "unwind/walk/frame_record.h"

#include <algorithm>
#include <deque>

#include "unwind/code/module_code.h"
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
    if (instruction->flow == Flow::kReturn && holds(architecture.entry_rule.return_address.base))
      return true;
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

// What the code from an address on does with the record, on its paths up to a change of the frame
// pointer.
struct RecordUse {
  bool reaches_locals = false;  // Through the frame pointer.
  bool takes_down = false;      // It restores sp from the frame pointer.
  // A path returns, or saves the frame pointer as a prologue does, whatever the others take down.
  bool may_lack_record = false;
  bool may_go_elsewhere = false;  // By a computed jump, or on a path that was not followed.
};

RecordUse SurveyUse(const Image& image, const Architecture& architecture, ModuleAddress address) {
  constexpr size_t kMostInstructions = 200;
  RecordUse use;
  absl::flat_hash_set<ModuleAddress> seen;
  std::deque pending = {address};
  for (; !pending.empty() && seen.size() < kMostInstructions; pending.pop_front()) {
    if (!seen.insert(pending.front()).second) continue;
    const std::optional<Instruction> instruction = architecture.DecodeAt(image, pending.front());
    use.may_go_elsewhere |= !instruction || instruction->flow == Flow::kIndirectJump;
    if (!instruction) continue;
    use.may_lack_record |= instruction->flow == Flow::kReturn;
    for (const Effect& effect : instruction->effects) {
      const bool pushes = effect.kind == Effect::Kind::kStore && effect.offset < 0;
      use.may_lack_record |= effect.target == architecture.fp && effect.base == architecture.sp &&
                             (pushes || effect.kind == Effect::Kind::kCopy);
      if (effect.base != architecture.fp) continue;
      const bool is_access =
          effect.kind == Effect::Kind::kLoad || effect.kind == Effect::Kind::kStore;
      use.reaches_locals |= is_access && effect.offset < 0;
      use.takes_down |= !is_access && effect.target == architecture.sp;
    }
    if (instruction->Writes(architecture.fp)) continue;
    if (instruction->FallsThrough()) pending.push_back(instruction->range.end);
    if (instruction->JumpsDirectly()) pending.push_back(instruction->target);
  }
  use.may_go_elsewhere |= !pending.empty();
  return use;
}

// An interpreter goes on to use its frame after each call. But a helper that has no frame may read
// its caller's locals too, so that proves nothing of a frame that was interrupted.
bool UsesRecordAsItsOwn(const RulelessFrame& frame) {
  if (!frame.is_return) return TakesRecordDown(frame.location);
  const RecordUse use =
      SurveyUse(frame.location.rules->image(), frame.architecture, frame.location.address);
  return (use.reaches_locals || (use.takes_down && !use.may_go_elsewhere)) && !use.may_lack_record;
}

// Looks for the return address of a call that the record's owner has made.
class OwnerSearch {
 public:
  OwnerSearch(const RulelessFrame& frame, const Memory& memory, CodeMap& code)
      : frame_(frame), architecture_(frame.architecture), memory_(memory), code_(code) {}

  bool FindsAnother(ProcessRange own_stack) {
    caller_ = Locate(memory_.ReadWord(frame_.fp() + sizeof(uint64_t)));
    if (!caller_) return true;
    // A page of a large frame may never have been touched. Elsewhere, a hole parts two stacks.
    const bool is_one_stack = own_stack.Contains(frame_.sp()) && own_stack.Contains(frame_.fp());
    for (ProcessAddress slot = frame_.sp(); slot < frame_.fp(); slot = slot + sizeof(uint64_t)) {
      const std::optional<uint64_t> word = memory_.ReadWord(slot);
      if (word ? MayReturnToOwner(word) : !is_one_stack) return true;
    }
    if (frame_.location.rules == nullptr) return false;
    RegisterSet holders = 0;
    for (Register number = 0; number < architecture_.pc; ++number) {
      const bool is_live = !frame_.is_return || (KeptByCalls(frame_) & Bit(number)) != 0;
      if (is_live && MayReturnToOwner(frame_.registers.Get(number))) holders |= Bit(number);
    }
    return MayUseAsAddress(frame_, holders);
  }

 private:
  std::optional<CodeLocation> Locate(std::optional<uint64_t> word) {
    return code_.LocateFrame(ProcessAddress(word.value_or(0) & architecture_.address_mask), true);
  }

  bool MayReturnToOwner(std::optional<uint64_t> word) {
    // A copy of the frame's own address shows no other function.
    if (word == frame_.registers.Get(architecture_.pc)) return false;
    const std::optional<CodeLocation> at = Locate(word);
    if (!at) return false;
    if (at->rules != nullptr) {
      const Image& image = at->rules->image();
      if (architecture_.SignalReturnRule(image, at->address)) return true;
      // An interpreter in generated code pushes its return addresses, so they follow no call.
      if (!at->generated && !architecture_.CallBefore(image, at->address)) return false;
      const Rule* rule = at->generated ? nullptr : at->rules->RuleAt({at->address, true});
      if (rule != nullptr && rule->Find(architecture_.fp) == nullptr) return false;
    }
    return CheckCall(*caller_, *at, true) != Called::kNo;
  }

  const RulelessFrame& frame_;
  const Architecture& architecture_;
  const Memory& memory_;
  CodeMap& code_;
  std::optional<CodeLocation> caller_;  // The one that the record names.
};

}  // namespace

bool TakesRecordDown(const CodeLocation& location) {
  const RecordUse use =
      SurveyUse(location.rules->image(), location.rules->architecture(), location.address);
  return use.takes_down && !use.may_lack_record && !use.may_go_elsewhere;
}

bool MayBeAnothersRecord(const RulelessFrame& frame, const Memory& memory, CodeMap& code,
                         ProcessRange own_stack) {
  const CodeLocation& here = frame.location;
  if (IsTooFar(frame, own_stack)) return true;
  if (here.rules == nullptr) {
    if (frame.certainty == Certainty::kSure && (frame.is_return || here.generated))
      return !frame.is_return && memory.ReadWord(frame.sp()) == frame.fp().value;  // Just pushed.
  } else if (UsesRecordAsItsOwn(frame)) {
    return false;  // A frame often holds old return addresses, so its code is asked first.
  } else if (!here.generated && LacksRecordSinceEntry(here.rules->Code(), here.address)) {
    // A hook or a switch of stacks may have put its return address away, where no search finds it.
    return true;
  }
  return OwnerSearch(frame, memory, code).FindsAnother(own_stack);
}

}  // namespace cairn
