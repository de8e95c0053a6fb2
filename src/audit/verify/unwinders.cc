#include "audit/verify/unwinders.h"

#include <ranges>

#include "base/error.h"

namespace cairn::verify {

Unwinders::Unwinders(const Options& options, TracedModules& modules)
    : modules_(modules),
      hardware_shadow_(options.hardware_shadow),
      all_{{"auto", Kind::kRules, SourceList::Auto()}},
      recorder_(options.paths) {
  for (const std::string& name : options.unwinders) {
    if (std::ranges::count(all_, name, &One::name) > 0) continue;
    One& one = all_.emplace_back(One{name, Kind::kShadow});
    if (name == "shadow") continue;
    one.sources = SourceList::Parse(name);
    one.kind = one.sources.IsPlainFramePointers() ? Kind::kFramePointers : Kind::kRules;
  }
  if (hardware_shadow_ && !host::HasShadowStackHardware()) {
    Fail(
        "this processor or kernel has no shadow stacks for programs (x86 CET or Arm GCS); without "
        "--hardware-shadow, one is laid out in software");
  }
}

Walk Unwinders::WalkShadow(const Moment& moment) const {
  const ProcessAddress pc(*moment.registers.Get(HostArchitecture().pc));
  if (hardware_shadow_) {
    const std::optional<ProcessAddress> pointer = host::ReadShadowPointer(moment.thread);
    if (!pointer) return {{{pc}}, StackEnd::kUnreadableStack};
    return WalkShadowStack(host::kShadowFormat, pc, *pointer, moment.process.EndOfMapping(*pointer),
                           moment.process, kDefaultMaxDepth);
  }
  constexpr ProcessAddress kTop(uint64_t{1} << 46);
  const ProcessAddress pointer = kTop - moment.truth.levels().size() * sizeof(uint64_t);
  std::vector<uint64_t> words;
  for (const CallStack::Level& level : std::views::reverse(moment.truth.levels())) {
    const ProcessAddress slot = pointer + words.size() * sizeof(uint64_t);
    words.push_back(level.interrupted ? SignalToken(host::kShadowFormat, slot)
                                      : level.resumes_at.value);
  }
  const Bytes bytes(reinterpret_cast<const uint8_t*>(words.data()), kTop - pointer);
  return WalkShadowStack(host::kShadowFormat, pc, pointer, kTop,
                         StackCopy({{pointer, bytes}}, false), kDefaultMaxDepth);
}

Walk Unwinders::WalkWith(const One& unwinder, const Moment& moment) {
  if (unwinder.kind == Kind::kShadow) return WalkShadow(moment);
  if (unwinder.kind == Kind::kFramePointers) {
    // As in the kernel, a chain that loops ends only at a limit.
    constexpr size_t kBeyondTruth = 127;
    return WalkFramePointers(moment.registers, moment.process,
                             {.max_depth = moment.truth.levels().size() + kBeyondTruth});
  }
  SourcesView code(moment.process, modules_, unwinder.sources);
  return WalkStack(moment.registers, moment.process, code,
                   {.frame_pointer_fallback = unwinder.sources.Has(FrameSource::kFramePointer)});
}

}  // namespace cairn::verify
