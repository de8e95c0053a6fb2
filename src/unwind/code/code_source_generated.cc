// How CodeSource finds the frame of generated code that has no exit.
#include <algorithm>

#include "unwind/code/code_source.h"

namespace cairn::code {
namespace {

// Whether one of the first few instructions saves the frame pointer, as a prologue does.
bool SavesFramePointer(const ModuleCode& code, ModuleAddress at) {
  constexpr int kMostInstructions = 4;
  const Architecture& architecture = code.architecture();
  for (int i = 0; i < kMostInstructions; ++i) {
    const std::optional<Instruction> instruction = code.Decode(at);
    if (!instruction || instruction->flow != Flow::kNext) return false;
    for (const Effect& effect : instruction->effects) {
      if (effect.kind == Effect::Kind::kStore && effect.target == architecture.fp &&
          effect.base == architecture.sp) {
        return true;
      }
    }
    at = instruction->range.end;
  }
  return false;
}

// Whether a trace from a supposed entry reaches the address inside an orderly frame: one that holds
// the caller's return address and frame pointer, and keeps the stack aligned at every call. Some
// runtimes align nothing. Their code shows its frame by finding its locals from the frame pointer.
bool ReachesInFrame(const Trace& trace, ModuleAddress address, bool uses_frame_pointer,
                    const Architecture& architecture) {
  constexpr int64_t kCallAlignment = 16;
  const auto is_slot = [](const Formula* formula) {
    return formula != nullptr && formula->kind == Formula::Kind::kLoad && formula->base == kCfa &&
           formula->offset < 0;
  };
  bool reaches = false;
  bool is_orderly = true;
  trace.ForEachStep([&](const Trace::Step& step) {
    const Value sp = step.state.sp();
    const Value cfa = trace.frame().cfa;
    const bool is_aligned = sp.IsNear(cfa) && cfa - sp > 0 && (cfa - sp) % kCallAlignment == 0;
    const Value record = cfa + -architecture.frame_pointer_rule.cfa.offset;
    const bool is_in_frame =
        is_aligned || (uses_frame_pointer && step.state.Get(architecture.fp).Is(record));
    is_orderly &= is_in_frame || !step.instruction.IsCall();
    if (step.instruction.range.start != address) return;
    const std::optional<Rule> rule = RuleFor(trace.frame(), step.state);
    reaches = is_in_frame && rule && is_slot(&rule->return_address) &&
              is_slot(rule->Find(architecture.fp));
  });
  return reaches && is_orderly;
}

}  // namespace

// A JIT leaves out the paths that have never run, so a loop that is still running often has no
// exit. Its frame is then known only from its prologue: the nearest one that leads to the seed.
void CodeSource::TraceFromEntry(ModuleAddress seed, const Trace& onward) {
  constexpr uint64_t kEntryAlignment = 8;
  constexpr int kMostEntries = 4;
  // An interpreter's routines jump to each other through a table, and have no prologues.
  bool dispatches = false;
  bool uses_frame_pointer = false;
  const Register fp = code_.architecture().fp;
  const auto is_local = [&](const Effect& effect) {
    return effect.kind == Effect::Kind::kLoad && effect.base == fp && effect.offset < 0;
  };
  onward.ForEachStep([&](const Trace::Step& step) {
    dispatches |= step.instruction.flow == Flow::kIndirectJump;
    uses_frame_pointer |= step.state.Get(fp).Is(Value::Initial(fp)) &&
                          std::ranges::any_of(step.instruction.effects, is_local);
  });
  int tried = 0;
  for (ModuleAddress entry = seed - seed.value % kEntryAlignment;
       !dispatches && tried < kMostEntries && !code_.image().CodeAt(entry).empty();
       entry = entry - kEntryAlignment) {
    if (!SavesFramePointer(code_, entry)) continue;
    ++tried;
    Trace trace(code_, entry, [this](ModuleAddress at) { return KnownAt(at); });
    if (trace.Run(&code_.architecture().entry_rule) != Trace::Outcome::kContradicted &&
        ReachesInFrame(trace, seed, uses_frame_pointer, code_.architecture())) {
      return Keep(trace, entry, /*surely_code=*/true);
    }
  }
}

}  // namespace cairn::code
