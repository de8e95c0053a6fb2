#include "runtimes/ruby/jit_frame.h"

#include "unwind/architecture.h"

namespace cairn::ruby {

// The entry pushes three registers. Before those, it may push the frame pointer, set it, and push
// it again. A stub that has more code compiled pushes six more words.
std::optional<Rule> RuleOfJitFrame(const Registers& registers, const Memory& stack,
                                   absl::FunctionRef<bool(ProcessAddress)> enters_jit) {
  constexpr int64_t kWord = sizeof(uint64_t);
  const Architecture& architecture = HostArchitecture();
  const std::optional<uint64_t> sp = registers.Get(architecture.sp);
  if (!sp || architecture.HasLinkRegister()) return std::nullopt;
  for (const auto& [words, has_record] : {std::pair(3, false), {5, true}, {9, false}, {11, true}}) {
    const ProcessAddress slot(*sp + words * kWord);
    if ((registers.Get(architecture.fp) == slot.value - kWord) != has_record ||
        !enters_jit(ProcessAddress(stack.ReadWord(slot).value_or(0)))) {
      continue;
    }
    Rule rule = architecture.entry_rule;
    rule.cfa = Formula::Value(architecture.sp, (words + 1) * kWord);
    rule.source = FrameSource::kCode;
    rule.lost |= architecture.callee_saved & ~Bit(architecture.fp) & ~Bit(architecture.sp);
    if (has_record) rule.Save(architecture.fp, Formula::Load(kCfa, -2 * kWord));
    return rule;
  }
  return std::nullopt;
}

bool MayEnterJit(const InterpreterBuild& build, const Image& image, ModuleAddress address) {
  // From 4.0 there is also ZJIT, whose frames have room with the return addresses of earlier calls.
  const auto holds_it = [&](ModuleRange part) { return part.Contains(address); };
  if (build.description.ruby.version >= 400 && std::ranges::none_of(build.loop->parts, holds_it))
    return false;
  const std::optional<CallSite> call = ArchitectureOf(image.machine())->CallBefore(image, address);
  return call && !call->target;
}

}  // namespace cairn::ruby
