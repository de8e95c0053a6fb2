#include "runtimes/v8/calling_frame.h"

#include "runtimes/v8/frame_shape.h"
#include "unwind/architecture.h"

namespace cairn::v8 {

std::optional<Rule> RuleOfCallingFrame(const Registers& registers, const Memory& stack,
                                       absl::FunctionRef<bool(ProcessAddress)> is_code) {
  const Architecture& architecture = HostArchitecture();
  const uint64_t sp = registers.Get(architecture.sp).value_or(0);
  const uint64_t fp = registers.Get(architecture.fp).value_or(0);
  const auto slot = [&](int64_t offset) {
    return stack.ReadWord(ProcessAddress(fp + offset)).value_or(0);
  };
  if (!cairn_v8_may_span_frame(sp, fp) ||
      !cairn_v8_fills_frame(slot(CAIRN_V8_CONTEXT_SLOT), slot(CAIRN_V8_FUNCTION_SLOT),
                            slot(CAIRN_V8_ARGUMENT_COUNT_SLOT))) {
    return std::nullopt;
  }
  // Baseline code has a builtin make its frame. Until then the frame pointer is the caller's, and
  // the return address lies on top.
  if (is_code(ProcessAddress(stack.ReadWord(ProcessAddress(sp)).value_or(0)))) return std::nullopt;
  Rule rule = architecture.frame_pointer_rule;
  rule.source = FrameSource::kNone;
  return rule;
}

// It pops its own return address, pushes and sets the frame pointer, fills the frame, and returns.
// The rules lead past the baseline code, which has done nothing yet, to its caller.
std::optional<Rule> RuleInFrameMaker(const Image& image, ModuleAddress pc, bool is_return) {
  constexpr std::string_view kAfterPop = "\x55\x48\x89\xe5";
  constexpr uint64_t kMostBytesBefore = 96;
  const Architecture& architecture = HostArchitecture();
  const std::string_view code =
      AsText(image.CodeAt(pc - kMostBytesBefore)).substr(0, 2 * kMostBytesBefore);
  size_t found = code.find(kAfterPop, 2);
  // `pop r11` or `pop r15`
  while (found != std::string_view::npos &&
         (code[found - 2] != '\x41' || (code[found - 1] | 4) != '\x5f')) {
    found = code.find(kAfterPop, found + 1);
  }
  if (found == std::string_view::npos) return std::nullopt;
  const ModuleAddress push = pc - kMostBytesBefore + found;
  // Only the check of the stack's limit calls, from a second frame.
  for (ModuleAddress at = std::min(pc, push); at != std::max(pc, push);) {
    const std::optional<Instruction> instruction = architecture.DecodeAt(image, at);
    if (!instruction || instruction->range.end > std::max(pc, push) ||
        (!instruction->FallsThrough() && (!is_return || instruction->flow != Flow::kReturn))) {
      return std::nullopt;
    }
    at = instruction->range.end;
  }
  Rule rule = pc > push + 1 ? architecture.frame_pointer_rule : architecture.entry_rule;
  if (pc < push || pc == push + 1) rule.cfa.offset += sizeof(uint64_t);
  rule.source = FrameSource::kCode;
  return rule;
}

}  // namespace cairn::v8
