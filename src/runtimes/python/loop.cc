#include "runtimes/python/loop.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "binary/elf_symbols.h"
#include "runtimes/reading/machine_code.h"

namespace cairn::python {
namespace {

class LoopSurvey {
 public:
  LoopSurvey(const ElfImage& image, const Architecture& architecture, int64_t frame_offset)
      : image_(image), architecture_(architecture), frame_offset_(frame_offset) {}

  void Complete(InterpreterLoop& loop) {
    const MachineCode code(image_);
    loop.parts = code.PartsOf(loop.parts[0]);
    AddFrameless(loop.parts[0].start, /*may_link=*/true, loop);
    for (const ModuleRange part : loop.parts) {
      code.ForEachInstruction(part, [&](const Instruction& instruction) {
        if (MayLink(instruction)) AddFrameless(instruction.range.end, /*may_link=*/false, loop);
      });
    }
  }

  // A compiler may link the loop's record before it fills that. It does both in one run of code.
  void AddLinking(InterpreterLoop& loop) const {
    constexpr int kMostInstructions = 100;
    std::optional<ModuleAddress> linked;
    ModuleAddress at = loop.parts[0].start;
    for (int count = 0; count < kMostInstructions; ++count) {
      const std::optional<Instruction> instruction = architecture_.DecodeAt(image_, at);
      if (!instruction || !instruction->FallsThrough()) break;
      if (linked && instruction->flow != Flow::kNext) break;
      at = instruction->range.end;
      if (!linked && MayLink(*instruction)) linked = at;
    }
    if (linked) loop.frameless.push_back({*linked, at});
  }

 private:
  // Whether it can be the store that sets the thread's frame.
  bool MayLink(const Instruction& instruction) const {
    return std::ranges::any_of(instruction.effects, [&](const Effect& effect) {
      return effect.kind == Effect::Kind::kStore && effect.offset == frame_offset_ &&
             effect.size == sizeof(uint64_t) && effect.base != architecture_.sp;
    });
  }

  static bool Holds(const InterpreterLoop& loop, ModuleAddress address) {
    return std::ranges::any_of(loop.parts, [&](auto part) { return part.Contains(address); });
  }

  // Adds the code from `start` on, if all of it soon leaves the loop or else links a frame.
  void AddFrameless(ModuleAddress start, bool may_link, InterpreterLoop& loop) {
    constexpr size_t kMostInstructions = 200;
    std::vector<ModuleRange> found;
    absl::flat_hash_set<ModuleAddress> seen;
    for (std::vector pending = {start}; !pending.empty();) {
      const ModuleAddress at = pending.back();
      pending.pop_back();
      if (!Holds(loop, at) || !seen.insert(at).second) continue;
      const std::optional<Instruction> instruction = architecture_.DecodeAt(image_, at);
      if (!instruction || instruction->flow == Flow::kIndirectJump ||
          seen.size() > kMostInstructions || (MayLink(*instruction) && !may_link)) {
        return;
      }
      found.push_back(instruction->range);
      if (MayLink(*instruction)) continue;
      // A call on a side path reports a smashed stack or too deep a recursion, and what follows it
      // may be unrelated.
      if (instruction->IsCall() && found.size() > 1 && found.rbegin()[1].end != at) continue;
      if (instruction->JumpsDirectly()) pending.push_back(instruction->target);
      if (instruction->FallsThrough()) pending.push_back(instruction->range.end);
    }
    loop.frameless.insert(loop.frameless.end(), found.begin(), found.end());
  }

  const ElfImage& image_;
  const Architecture& architecture_;
  int64_t frame_offset_;
};

}  // namespace

InterpreterLoop FindLoop(const ElfImage& image, const cairn_python_layout& layout) {
  constexpr uint64_t kMostBytes = 1 << 20;
  const bool has_anchors = layout.frame_owner != 0;
  InterpreterLoop loop;
  if (!has_anchors) loop.matching = InterpreterLoop::Matching::kOneFrameEach;
  const std::optional<ModuleRange> symbol = FindExport(image, "_PyEval_EvalFrameDefault");
  const Architecture* architecture = ArchitectureOf(image.machine());
  if (!symbol || symbol->size() > kMostBytes || architecture == nullptr) return loop;
  loop.parts = {*symbol};
  LoopSurvey survey(image, *architecture, layout.thread_frame);
  has_anchors ? survey.AddLinking(loop) : survey.Complete(loop);
  return loop;
}

}  // namespace cairn::python
