#include "audit/verify/unwinders.h"

#include <ranges>

#include "base/error.h"

namespace cairn::verify {
namespace {

cairn_fast_tables& TablesIn(const MappedFile& memory) {
  return *reinterpret_cast<cairn_fast_tables*>(memory.data());
}

bool HasPlausibleCalls(const Walk& walk, CodeMap& code) {
  const auto is_implausible = [&](const WalkedFrame& inner, const WalkedFrame& outer) {
    return !IsPlausibleStep(outer, inner, code);
  };
  return std::ranges::adjacent_find(walk.frames, is_implausible) == walk.frames.end();
}

}  // namespace

Unwinders::Unwinders(const Options& options, TracedModules& modules)
    : modules_(modules),
      hardware_shadow_(options.hardware_shadow),
      all_{{"auto", Kind::kRules, SourceList::Auto()}},
      table_memory_(MappedFile::Zeros(sizeof(cairn_fast_tables))),
      tables_(TablesIn(table_memory_)),
      fast_(TablesIn(table_memory_)) {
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

std::optional<Walk> Unwinders::WalkFast(const Moment& moment, const Walk& full) {
  const SourceList& sources = all_.front().sources;
  SourcesView code(moment.process, modules_, sources);
  const auto publish = [&](bool only_corrected) {
    for (const WalkedFrame& frame : full.frames) {
      const auto location = code.Locate(frame.is_return ? frame.pc - 1 : frame.pc);
      if (!location || location->rules == nullptr) continue;
      const size_t now = location->rules->corrections();
      if (std::exchange(corrections_[location->rules], now) != now || !only_corrected) {
        tables_.PublishCode(*location->rules, location->address);
      }
    }
  };
  publish(/*only_corrected=*/true);
  const uint32_t generation = moment.process.generation();
  std::optional<Walk> walk =
      fast_.WalkStack(moment.registers, moment.process, generation, kDefaultMaxDepth);
  // The recorder marks such a stack as broken.
  if (walk && walk->frames != full.frames && !HasPlausibleCalls(*walk, code)) return std::nullopt;
  if (walk) return walk;
  publish(/*only_corrected=*/false);
  if (tables_.HasSpace(generation)) return std::nullopt;
  std::vector<FastTables::MappedModule> mapped;
  for (const auto& [range, module_start, module] : moment.process.code()) {
    if (module == TracedModules::kNone) continue;
    mapped.push_back({range, module_start, &modules_[module].Rules(sources)});
  }
  tables_.PublishSpace(generation, mapped);
  return std::nullopt;
}

}  // namespace cairn::verify
