#include "runtimes/ruby/jit_frame.h"

#include "unwind/architecture.h"

namespace cairn::ruby {

// The entry pushes three registers. Before those, it may push the frame pointer, set it, and push
// it again. None of these words is left over from an earlier call.
std::optional<Rule> RuleOfJitFrame(const Registers& registers, const Memory& stack,
                                   absl::FunctionRef<bool(ProcessAddress)> returns_to_ruby) {
  constexpr int64_t kWord = sizeof(uint64_t);
  constexpr int64_t kMostPushedBytes = 5 * kWord;
  const Architecture& architecture = HostArchitecture();
  const std::optional<uint64_t> sp = registers.Get(architecture.sp);
  if (!sp || architecture.HasLinkRegister()) return std::nullopt;
  for (int64_t pushed = 0; pushed <= kMostPushedBytes; pushed += kWord) {
    const std::optional<uint64_t> word = stack.ReadWord(ProcessAddress(*sp + pushed));
    if (!word || !returns_to_ruby(ProcessAddress(*word))) continue;
    Rule rule = architecture.entry_rule;
    rule.cfa = Formula::Value(architecture.sp, pushed + kWord);
    rule.source = FrameSource::kCode;
    rule.lost |= architecture.callee_saved & ~Bit(architecture.fp) & ~Bit(architecture.sp);
    if (pushed == kMostPushedBytes || registers.Get(architecture.fp) == *sp + pushed - kWord)
      rule.Save(architecture.fp, Formula::Load(kCfa, -2 * kWord));
    return rule;
  }
  return std::nullopt;
}

}  // namespace cairn::ruby
