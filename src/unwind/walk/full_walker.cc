#include "unwind/walk/full_walker.h"

#include "unwind/dwarf/dwarf_expression.h"
#include "unwind/fast/fast_format.h"
#include "unwind/module/second_opinions.h"
#include "unwind/module/thread_start.h"
#include "unwind/walk/caller_check.h"
#include "unwind/walk/frame_record.h"
#include "unwind/walk/prologue.h"

namespace cairn {
namespace {

struct Cursor {
  Registers registers;
  ProcessAddress pc;
  bool is_return = false;
  bool starts_fiber = false;
  bool follows_no_call = false;
  std::optional<uint64_t> unextended_sp;  // See kKeptStackPointerSlot.
  std::optional<CodeLocation> location;

  CodePoint point() const { return {location->address, is_return}; }
  ModuleRules* rules() const { return location ? location->rules : nullptr; }
};

class Walker {
 public:
  Walker(const Memory& memory, CodeMap& code, const WalkOptions& options)
      : memory_(memory), code_(code), options_(options), architecture_(*options.architecture) {}

  Walk Run(const Registers& registers) {
    here_.registers = registers;
    here_.pc = ProcessAddress(registers.Get(architecture_.pc).value_or(0));
    here_.location = code_.Locate(here_.pc);
    for (;;) {
      walk_.frames.push_back({here_.pc, here_.is_return});
      walk_.frame_starts.emplace_back(here_.registers.Get(architecture_.sp).value_or(0));
      const std::optional<StackEnd> end = Advance();
      if (end || walk_.frames.size() >= options_.max_depth) {
        walk_.end = end.value_or(StackEnd::kDepthLimit);
        const bool is_in_runtime = HasBrokenOnRuntimeStack();
        DropUnconfirmedGuesses();
        if (is_in_runtime) walk_.end = StackEnd::kRuntimeStack;
        return std::move(walk_);
      }
    }
  }

 private:
  // Whether the walk has broken in generated code that runs on a stack of its own, or returns to
  // one.
  bool HasBrokenOnRuntimeStack() const {
    if (!IsBroken(walk_.end) || walk_.end == StackEnd::kDepthLimit ||
        walk_.end == StackEnd::kChangedCode || options_.own_stack.empty() || !here_.location ||
        !here_.location->generated) {
      return false;
    }
    return walk_.end == StackEnd::kOffTheStack ||
           !options_.own_stack.Contains(walk_.frame_starts.back());
  }

  // A step by the frame pointer is a guess: a stale one also leads to a real return address, and
  // passes every check. So the frames past it are kept only if the walk reaches a root or a limit.
  void DropUnconfirmedGuesses() {
    if (!IsBroken(walk_.end) || walk_.end == StackEnd::kDepthLimit ||
        walk_.end == StackEnd::kStackCopyTooSmall || !first_guess_) {
      return;
    }
    walk_.frames.resize(first_guess_->first);
    walk_.frames.back().source = FrameSource::kNone;
    // Frame pointers are not what such a stack lacks.
    const bool broke_on_change =
        walk_.end == StackEnd::kChangedCode && first_guess_->second == StackEnd::kGeneratedCode;
    if (!broke_on_change) walk_.end = first_guess_->second;
  }

  // Moves to the caller, or says why the walk ends here.
  std::optional<StackEnd> Advance() {
    if (!here_.location) return StackEnd::kUnmappedCode;
    if (here_.starts_fiber) {
      walk_.ends_at_fiber_start = here_.follows_no_call;
      return StackEnd::kRoot;
    }
    code_.KeepOnly(*here_.location);
    if (const auto step = here_.location->generated
                              ? code_.AskRuntime(here_.registers, memory_, here_.is_return,
                                                 walk_.frames.size() - 1)
                              : std::nullopt) {
      return step->rule ? Step(*step->rule) : step->end;
    }
    if (StepByUsualRule(/*is_last_resort=*/false)) return std::nullopt;
    const Certainty certainty = here_.location->generated
                                    ? code_.Confirm(*here_.location, here_.is_return)
                                    : Certainty::kSure;
    if (certainty == Certainty::kUnsure)
      return StepByUsualRule(/*is_last_resort=*/true) ? std::nullopt
                                                      : std::optional(StackEnd::kChangedCode);
    ModuleRules* rules = here_.rules();
    const Rule* rule = rules != nullptr ? rules->RuleAt(here_.point()) : nullptr;
    if (rules != nullptr && IsNewThread()) return StackEnd::kRoot;
    if (rule != nullptr) {
      const std::optional<StackEnd> end = StepOrCorrect(*rule, *rules);
      if (end == StackEnd::kDidNotAdvance && here_.location->generated) return WhyNoRule();
      if (!end || !MayHaveBeenMisled(*rule, *end)) return end;
    }
    if (StepByUsualRule(/*is_last_resort=*/true)) return std::nullopt;
    const StackEnd why = WhyNoRule();
    if (!options_.frame_pointer_fallback || why == StackEnd::kRuntimeStack) return why;
    const bool has_stepped =
        MayLackFrame() ? StepFromPrologue() : StepByFramePointer(certainty, rule != nullptr);
    if (!has_stepped && !StepOutOfHelper()) return why;
    if (!first_guess_) first_guess_ = {walk_.frames.size(), why};
    return std::nullopt;
  }

  bool StepByUsualRule(bool is_last_resort) {
    if (!here_.location->generated && !is_last_resort) return false;
    const std::optional<Rule> rule =
        code_.UsualRule(here_.registers, memory_, here_.is_return, is_last_resort);
    if (!rule || Step(*rule)) return false;
    walk_.usual_rules.emplace_back(walk_.frames.size() - 1, *rule);
    return true;
  }

  // A runtime may enter its code without a call, or jump by pushing an address and returning. Both
  // mislead the analysis of that code. It usually keeps frame pointers there, so those come next.
  bool MayHaveBeenMisled(const Rule& rule, StackEnd end) const {
    const bool returns_elsewhere =
        rule.return_address.kind == Formula::Kind::kLoad && rule.return_address.base != kCfa;
    return rule.source == FrameSource::kCode &&
           (end == StackEnd::kBadReturnAddress ||
            (returns_elsewhere && IsBroken(end) && TakesRecordDown(*here_.location)));
  }

  StackEnd WhyNoRule() const {
    if (here_.location->generated) return StackEnd::kGeneratedCode;
    if (here_.rules() == nullptr) return StackEnd::kMissingBinary;
    return !here_.is_return && ReturnsThroughOwnStack(*here_.rules(), here_.location->address)
               ? StackEnd::kRuntimeStack
               : StackEnd::kNoUnwindInfo;
  }

  // Steps by the rule. If that fails, it looks for the ways in which the rule may not fit.
  std::optional<StackEnd> StepOrCorrect(const Rule& rule, ModuleRules& rules) {
    std::optional<StackEnd> end = FindsOwnReturnAgain(rule) ? StackEnd::kDidNotAdvance : Step(rule);
    const auto has_failed = [&] { return end && IsBroken(*end); };
    if (has_failed() && here_.unextended_sp) {
      here_.registers.Set(architecture_.sp, *here_.unextended_sp);
      end = Step(rule);
      if (!has_failed()) walk_.kept_callers_sp.push_back(walk_.frames.size() - 2);
    }
    if (end == StackEnd::kUnknownRegister) {
      if (rule.is_root_without_base) return Step({.source = rule.source});
      if (const auto by_sp = RebasedOnStackPointer(rules, here_.point(), rule)) end = Step(*by_sp);
    }
    if (!has_failed()) return end;
    if (!rules.Audit(here_.point().inside()) && !here_.is_return) AuditIfInHelper(rules);
    if (end == StackEnd::kBadReturnAddress) rules.AuditFiberEnd(here_.point());
    if (rule.source == FrameSource::kCfi && rules.RuleAt(here_.point()) == &rule &&
        IsUnderNullReturn(rule)) {
      rules.NoteNullCaller(here_.point(), rule);
    }
    const Rule* corrected = rules.RuleAt(here_.point());
    return corrected != &rule ? Step(*corrected) : end;
  }

  // Code that extends its caller's frame may leave the return address behind, where it was pushed.
  // If the extension is as large as that frame, the rule finds it there, and the caller repeats.
  bool FindsOwnReturnAgain(const Rule& rule) const {
    if (!here_.unextended_sp || rule.cfa.base != architecture_.sp) return false;
    const Evaluated cfa = Evaluate(rule.cfa, here_.registers, memory_, std::nullopt);
    return !cfa.failure && cfa.value == *here_.unextended_sp &&
           memory_.ReadWord(ProcessAddress(cfa.value - sizeof(uint64_t))) == here_.pc.value;
  }

  // Assembly may call helpers that lie inside its own table entry, whose rule is then not theirs.
  // The code's way out tells where the return address is, and the call there where the helper is.
  void AuditIfInHelper(ModuleRules& rules) {
    const std::optional<Rule> own = RuleFromExitsAlone(rules, here_.location->address);
    Cursor caller;
    if (!own || Restore(*own, caller) || caller.rules() != &rules) return;
    const auto call = architecture_.CallBefore(rules.image(), caller.location->address);
    if (call && call->target) rules.AuditHelper(*call->target, here_.location->address);
  }

  // The few instructions after a clone system call run in both threads. In the new one, whose
  // result is zero, they branch to its root.
  bool IsNewThread() const {
    if (here_.is_return || here_.registers.Get(architecture_.result) != 0) return false;
    ModuleRules& rules = *here_.rules();
    const Rule* own = rules.tables().RuleAt(here_.location->address);
    const auto is_clone = [&] {
      return FindThreadStart(rules.image(), architecture_, here_.location->address).has_value();
    };
    if (architecture_.FollowsSystemCall(rules.image(), here_.location->address) && is_clone())
      return true;
    constexpr int kMaxInstructions = 4;
    ModuleAddress at = here_.location->address;
    for (int i = 0; i < kMaxInstructions; ++i) {
      const std::optional<Instruction> instruction = architecture_.DecodeAt(rules.image(), at);
      if (!instruction || !instruction->FallsThrough() || instruction->IsCall()) return false;
      if (instruction->condition == Instruction::Condition::kEqual) {
        const Rule* rule = rules.tables().RuleAt(instruction->target);
        return rule != nullptr && rule->IsRoot() &&
               (own == nullptr || own->source == FrameSource::kGo || is_clone());
      }
      at = instruction->range.end;
    }
    return false;
  }

  // Whether a return address lies where a call would have left it. The function may then have no
  // frame yet, and a step by the frame pointer would skip its caller.
  bool MayLackFrame() {
    Cursor ignored;
    return !here_.is_return && !FindCaller(architecture_.entry_rule, ignored);
  }

  bool StepByFramePointer(Certainty certainty, bool has_rule_failed) {
    const RulelessFrame frame{.architecture = architecture_,
                              .registers = here_.registers,
                              .location = *here_.location,
                              .is_return = here_.is_return,
                              .certainty = certainty,
                              .has_rule_failed = has_rule_failed};
    return !MayBeAnothersRecord(frame, memory_, code_, options_.own_stack) &&
           !Step(architecture_.frame_pointer_rule);
  }

  bool StepFromPrologue() {
    Rule rule = architecture_.entry_rule;
    rule.source = FrameSource::kCode;
    Cursor caller;
    if (here_.rules() == nullptr || Restore(rule, caller)) return false;
    // Any pointer to generated code passes for a return address, which is too little for a guess.
    const bool follows_call =
        caller.rules() == nullptr || !caller.location->generated ||
        architecture_.CallBefore(caller.rules()->image(), caller.location->address);
    return follows_call &&
           LeadsToPrologue(here_.rules()->image(), architecture_, here_.location->address) &&
           !Step(rule);
  }

  // The word on top of the stack is the return address if the call before it leads here, and the
  // code on the way has pushed nothing.
  bool StepOutOfHelper() {
    Cursor caller;
    ModuleRules* rules = here_.rules();
    if (rules == nullptr || FindCaller(architecture_.entry_rule, caller)) return false;
    const auto call = caller.rules() != nullptr && caller.location->module == here_.location->module
                          ? architecture_.CallBefore(rules->image(), caller.location->address)
                          : std::nullopt;
    if (!call || !call->target) return false;
    for (code::Correction& row :
         TraceHelper(rules->Code(), *call->target, here_.location->address)) {
      if (row.instruction.start != here_.location->address) continue;
      row.rule.source = FrameSource::kCode;
      return row.rule.cfa == architecture_.entry_rule.cfa && !Step(row.rule);
    }
    return false;
  }

  std::optional<StackEnd> Step(const Rule& rule) {
    const bool may_end = rule.source == FrameSource::kPdata || rule.is_root_under_null;
    if (rule.IsRoot() || (may_end && IsUnderNullReturn(rule))) {
      walk_.frames.back().source = rule.source;
      return StackEnd::kRoot;
    }
    Cursor caller;
    if (const auto failure = FindCaller(rule, caller)) {
      // An address that may be a true return address as well must not become a root.
      const bool is_ambiguous =
          failure == StackEnd::kBadReturnAddress && caller.location &&
          CheckCall(*caller.location, *here_.location, here_.is_return) != Called::kNo;
      if (is_ambiguous || !StartsFiber(rule, caller)) return failure;
      caller.follows_no_call = failure == StackEnd::kBadReturnAddress;
    }
    walk_.frames.back().source = rule.source;
    here_ = caller;
    return std::nullopt;
  }

  // Windows starts a thread or fiber with a null return address, just under the end of a page. Some
  // libraries of coroutines do the same.
  bool IsUnderNullReturn(const Rule& rule) const {
    if (!here_.is_return) return false;
    const Evaluated cfa = Evaluate(rule.cfa, here_.registers, memory_, std::nullopt);
    return !cfa.failure && -cfa.value % kPageBytes <= CAIRN_FAST_MOST_ABOVE_ROOT &&
           memory_.ReadWord(ProcessAddress(cfa.value - sizeof(uint64_t))) == 0;
  }

  // The outermost function of a fiber was not called; its return address was planted.
  bool StartsFiber(const Rule& rule, Cursor& caller) {
    if (rule.source == FrameSource::kFramePointer || caller.rules() == nullptr ||
        caller.location->generated || here_.rules() == nullptr ||
        here_.rules()->Audit(here_.point().inside())) {
      return false;
    }
    caller.is_return = false;
    return caller.starts_fiber = caller.rules()->calls().IsFiberStart(caller.location->address);
  }

  std::optional<StackEnd> FindCaller(const Rule& rule, Cursor& caller) {
    if (const auto failure = Restore(rule, caller)) return failure;
    return rule.signal_frame ? std::nullopt : CheckStep(rule, caller);
  }

  ProcessAddress OriginalReturn(uint64_t pc, uint64_t cfa) const {
    for (const ReplacedReturn& replaced : options_.replaced_returns) {
      if (replaced.trampoline == pc && replaced.cfa == cfa)
        return ProcessAddress(replaced.original & architecture_.address_mask);
    }
    return ProcessAddress(pc);
  }

  std::optional<StackEnd> Restore(const Rule& rule, Cursor& caller) {
    const Evaluated cfa = Evaluate(rule.cfa, here_.registers, memory_, std::nullopt);
    if (cfa.failure) return cfa.failure;
    const Evaluated pc = Evaluate(rule.return_address, here_.registers, memory_, cfa.value);
    if (pc.failure) return pc.failure;
    caller.pc = OriginalReturn(pc.value & architecture_.address_mask, cfa.value);
    caller.is_return = !rule.signal_frame;
    caller.registers = RestoreRegisters(rule, cfa.value);
    caller.registers.Set(architecture_.pc, caller.pc.value);
    caller.location = code_.LocateFrame(caller.pc, caller.is_return);
    if (!caller.location) caller.location = LocateSignalReturn(caller.pc);
    if (!caller.location) return StackEnd::kBadReturnAddress;
    if (here_.location->generated && !rule.signal_frame)
      caller.unextended_sp = UnextendedSp(rule, cfa.value);
    return std::nullopt;
  }

  std::optional<uint64_t> UnextendedSp(const Rule& rule, uint64_t cfa) const {
    constexpr uint64_t kMostExtension = 1 << 20;
    if (rule.cfa.base != architecture_.fp) return std::nullopt;
    const auto kept = memory_.ReadWord(ProcessAddress(cfa + kKeptStackPointerSlot));
    return kept && *kept > cfa && *kept - cfa < kMostExtension ? kept : std::nullopt;
  }

  std::optional<CodeLocation> LocateSignalReturn(ProcessAddress pc) {
    const std::optional<CodeLocation> location = code_.Locate(pc);
    const bool found = location && location->rules != nullptr &&
                       architecture_.SignalReturnRule(location->rules->image(), location->address);
    return found ? location : std::nullopt;
  }

  Registers RestoreRegisters(const Rule& rule, uint64_t cfa) const {
    Registers restored = here_.registers;
    restored.Forget(rule.lost);
    restored.Set(architecture_.sp, cfa);
    for (const auto& [number, formula] : rule.saved) {
      const Evaluated value = Evaluate(formula, here_.registers, memory_, cfa);
      if (!value.failure) {
        restored.Set(number, value.value);
      } else if (!IsPopped(formula, cfa)) {
        restored.Forget(Bit(number));
      }
    }
    return restored;
  }

  // In an epilogue, a table may still list a register as saved after it has been popped. Its slot
  // is then below sp, where no copy of the stack reaches, and the register holds the right value.
  bool IsPopped(const Formula& slot, uint64_t cfa) const {
    if (slot.kind != Formula::Kind::kLoad) return false;
    const auto base = slot.base == kCfa ? cfa : here_.registers.Get(slot.base);
    return base && *base + slot.offset < here_.registers.Get(architecture_.sp);
  }

  std::optional<StackEnd> CheckStep(const Rule& rule, const Cursor& caller) const {
    // vfork holds its return address in a register, and setcontext in a saved context, with sp.
    // Neither has a frame.
    const bool restores_sp = rule.Find(architecture_.sp) != nullptr;
    // A helper may have moved it into its caller's frame.
    const Formula& source = rule.return_address;
    const bool is_in_slot = source.kind == Formula::Kind::kLoad && source.base == kCfa;
    const bool is_with_caller = is_in_slot && source.offset >= 0 &&
                                rule.source == FrameSource::kCode && caller.pc != here_.pc;
    const bool on_stack = is_in_slot && !is_with_caller && !restores_sp;
    const bool switches_stack =
        rule.cfa.kind != Formula::Kind::kValue || rule.cfa.base != architecture_.sp || restores_sp;
    const auto sp = here_.registers.Get(architecture_.sp);
    const auto caller_sp = caller.registers.Get(architecture_.sp);
    const bool may_switch = switches_stack && rule.source != FrameSource::kFramePointer;
    // Assembly may keep its return address in a register that its helper leaves alone.
    const bool kept_aside =
        is_with_caller || (source.kind == Formula::Kind::kValue && caller.pc != here_.pc);
    if (caller_sp == sp ? on_stack || (here_.is_return && !kept_aside)
                        : caller_sp < sp && !may_switch) {
      return StackEnd::kDidNotAdvance;
    }
    if (WasCalledBy(caller)) return std::nullopt;
    return StackEnd::kBadReturnAddress;
  }

  // Most steps are the same few, between two calls in one module, so those are checked once.
  bool WasCalledBy(const Cursor& caller) const {
    ModuleRules* rules = here_.rules();
    const bool recurs = here_.is_return && rules != nullptr && rules == caller.rules() &&
                        !here_.location->generated;
    const ModuleAddress from = caller.location->address;
    if (recurs && rules->calls().HasPassed(from, here_.location->address)) return true;
    if (!IsPlausibleCaller(*caller.location, *here_.location, here_.is_return)) return false;
    if (recurs) rules->calls().NotePassed(from, here_.location->address);
    return true;
  }

  const Memory& memory_;
  CodeMap& code_;
  const WalkOptions& options_;
  const Architecture& architecture_;
  Cursor here_;
  Walk walk_;
  // How many frames are certain, and how the walk would have ended there.
  std::optional<std::pair<size_t, StackEnd>> first_guess_;
};

}  // namespace

Walk WalkStack(const Registers& registers, const Memory& memory, CodeMap& code,
               const WalkOptions& options) {
  return Walker(memory, code, options).Run(registers);
}

Walk WalkFramePointers(const Registers& registers, const Memory& memory,
                       const WalkOptions& options) {
  const Architecture& architecture = *options.architecture;
  Walk walk{.end = StackEnd::kNoFramePointer};
  const ProcessAddress pc(registers.Get(architecture.pc).value_or(0));
  walk.frames.push_back({pc, false, FrameSource::kFramePointer});
  std::optional<uint64_t> record = registers.Get(architecture.fp);
  while (record && walk.frames.size() < options.max_depth) {
    const auto caller = memory.ReadWord(ProcessAddress(*record) + sizeof(uint64_t));
    if (!caller) break;
    walk.frames.push_back(
        {ProcessAddress(*caller & architecture.address_mask), true, FrameSource::kFramePointer});
    record = memory.ReadWord(ProcessAddress(*record));
  }
  return walk;
}

bool IsPlausibleCaller(const CodeLocation& caller, const CodeLocation& callee,
                       bool callee_is_return) {
  return CheckCall(caller, callee, callee_is_return) == Called::kYes;
}

bool IsPlausibleStep(const WalkedFrame& caller, const WalkedFrame& callee, CodeMap& code) {
  const std::optional<CodeLocation> from = code.LocateFrame(caller.pc, caller.is_return);
  const std::optional<CodeLocation> to = code.LocateFrame(callee.pc, callee.is_return);
  return from && to && (!caller.is_return || IsPlausibleCaller(*from, *to, callee.is_return));
}

}  // namespace cairn
