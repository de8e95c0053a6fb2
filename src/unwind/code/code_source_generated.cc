// How CodeSource finds the frame of generated code that has no exit.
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
// the caller's return address and frame pointer, and keeps the stack aligned at every call.
bool ReachesInFrame(const Trace& trace, ModuleAddress address, const Architecture& architecture) {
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
    is_orderly &= is_aligned || !step.instruction.IsCall();
    if (step.instruction.range.start != address) return;
    const std::optional<Rule> rule = RuleFor(trace.frame(), step.state);
    reaches = is_aligned && rule && is_slot(&rule->return_address) &&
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
  onward.ForEachStep(
      [&](const Trace::Step& step) { dispatches |= step.instruction.flow == Flow::kIndirectJump; });
  int tried = 0;
  for (ModuleAddress entry = seed - seed.value % kEntryAlignment;
       !dispatches && tried < kMostEntries && !code_.image().CodeAt(entry).empty();
       entry = entry - kEntryAlignment) {
    if (!SavesFramePointer(code_, entry)) continue;
    ++tried;
    Trace trace(code_, entry, [this](ModuleAddress at) { return KnownAt(at); });
    if (trace.Run(&code_.architecture().entry_rule) != Trace::Outcome::kContradicted &&
        ReachesInFrame(trace, seed, code_.architecture())) {
      return Keep(trace, entry, /*surely_code=*/true);
    }
  }
}

}  // namespace cairn::code
