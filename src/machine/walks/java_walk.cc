#include "machine/walks/java_walk.h"

#include "machine/walks/locked_code.h"
#include "unwind/fast/native_fast_walker.h"

namespace cairn {
namespace {

void Describe(PlacedFrame& frame, const cairn_hotspot_frame& noted, const std::string& name,
              LockedCode& code) {
  const WalkedFrame walked = UnpackFrame(frame.packed);
  const uint64_t past = walked.is_return ? 1 : 0;
  const bool is_compiled = noted.kind == CAIRN_HOTSPOT_COMPILED;
  const auto [binary, address] =
      code.NameGenerated(walked.pc - past, is_compiled ? noted.detail : 0, name);
  if (binary == nullptr) return;
  frame.binary = binary;
  frame.address = address + past;
  frame.facts = {
      .is_of_runtime = true,
      .runs_runtime_frames = hotspot::RunsMethods(noted) || noted.kind == CAIRN_HOTSPOT_BARRIER};
}

// As a virtual thread is stopped, its frames are copied to the heap before they leave the stack.
bool MayBeCopyingFrames(const hotspot::Sighting& sighting) {
  const auto innermost = std::ranges::find_if(sighting.frames, hotspot::RunsMethods);
  if (innermost == sighting.frames.end() || innermost->depth == 0) return false;
  const cairn_hotspot_frame& first = sighting.in_heap.front();
  const auto meaning = sighting.jvm->MeaningOf(*innermost, false, sighting.counts);
  return meaning->name.ends_with("Continuation.doYield") ||
         (innermost->subject == first.subject && innermost->position == first.position);
}

// Those that lie past the barrier. Absent unless all of them are known.
std::optional<std::vector<RuntimeFrame>> FramesInHeap(const hotspot::Sighting& sighting,
                                                      const cairn_hotspot_frame& barrier) {
  const std::span<const cairn_hotspot_frame> stored = sighting.in_heap;
  if (stored.size() < 2 || barrier.kind != CAIRN_HOTSPOT_BARRIER ||
      stored.back().kind != barrier.kind || stored.back().subject != barrier.subject ||
      MayBeCopyingFrames(sighting)) {
    return std::nullopt;
  }
  std::vector<RuntimeFrame> frames;
  for (const cairn_hotspot_frame& frame : stored.first(stored.size() - 1)) {
    const auto meaning = sighting.jvm->MeaningOf(frame, false, sighting.counts);
    if (meaning->is_unread || !meaning->has_sure_caller) return std::nullopt;
    frames.insert(frames.end(), meaning->frames.begin(), meaning->frames.end());
  }
  return frames;
}

}  // namespace

JavaWalk::JavaWalk(hotspot::Sighting& sighting, bool is_held_still)
    : sighting_(sighting),
      seen_(std::exchange(sighting.frames, {})),
      is_held_still_(is_held_still) {}

std::optional<RuntimeStep> JavaWalk::StepFrom(const Registers& registers, const Memory& stack,
                                              bool is_return, size_t depth) {
  std::vector<cairn_hotspot_frame>& frames = sighting_.frames;
  const bool has_java_callee = !frames.empty() && frames.back().depth + size_t{1} == depth;
  hotspot::Stepper::Step step =
      sighting_.jvm->StepFrom(registers, stack, !is_return, has_java_callee);
  cairn_hotspot_frame& frame = step.frame;
  const auto is_same = [&](const cairn_hotspot_frame& seen) {
    return seen.subject == frame.subject && seen.detail == frame.detail;
  };
  const bool is_gone = frame.kind == CAIRN_HOTSPOT_NOTHING
                           ? sighting_.jvm->IsInCodeHeap(ProcessAddress(frame.position))
                           : frame.kind == CAIRN_HOTSPOT_COMPILED && !is_held_still_ &&
                                 std::ranges::none_of(seen_, is_same);
  if (is_gone) return RuntimeStep{.end = StackEnd::kChangedCode};
  frame.depth = depth;
  if (frame.kind != CAIRN_HOTSPOT_NOTHING) frames.push_back(frame);
  needs_machine_code_ =
      frame.kind == CAIRN_HOTSPOT_NOTHING || cairn_hotspot_needs_machine_code(&frame) != 0;
  if (needs_machine_code_) return std::nullopt;
  return RuntimeStep{std::move(step.rule), StackEnd::kGeneratedCode};
}

void DescribeJavaFrames(StackJob& job, LockedCode& code) {
  const hotspot::Sighting& sighting = *job.java;
  auto stack = std::make_shared<RuntimeStack>();
  stack->gap = {GapOf(ModuleKind::kJava)};
  auto noted = sighting.frames.begin();
  for (size_t depth = 0; depth < job.frames.size(); ++depth) {
    const size_t index = job.frames.size() - 1 - depth;
    PlacedFrame& frame = job.frames[index];
    const WalkedFrame walked = UnpackFrame(frame.packed);
    if (noted == sighting.frames.end() || noted->depth != depth) {
      const bool is_known_native = frame.binary != nullptr && !frame.binary->is_generated();
      if (!is_known_native && sighting.jvm->IsInCodeHeap(walked.pc) &&
          (stack->groups.empty() || !stack->groups.back().is_cut))
        stack->groups.push_back({.depth = depth, .is_cut = true});
      continue;
    }
    const auto meaning = sighting.jvm->MeaningOf(*noted, !walked.is_return, sighting.counts);
    Describe(frame, *noted, meaning->name, code);
    const bool has_called_method = noted != sighting.frames.begin() &&
                                   noted[-1].depth + size_t{1} == depth &&
                                   noted[-1].kind < CAIRN_HOTSPOT_STUB;
    frame.needs_call_check = false;
    if (depth > 0) job.frames[index + 1].needs_call_check = false;
    std::optional<std::vector<RuntimeFrame>> hidden = FramesInHeap(sighting, *noted);
    const bool lacks_hidden = !hidden && meaning->may_hide_callers &&
                              (has_called_method || noted->kind == CAIRN_HOTSPOT_BARRIER);
    stack->groups.push_back({.frames = std::move(hidden).value_or(meaning->frames),
                             .depth = depth,
                             .is_cut = meaning->is_unread || lacks_hidden});
    const bool has_no_caller =
        noted->shape == CAIRN_HOTSPOT_UNKNOWN && cairn_hotspot_needs_machine_code(&*noted) == 0;
    if (has_no_caller || !meaning->has_sure_caller) {
      job.frames.erase(job.frames.begin(), job.frames.begin() + static_cast<ptrdiff_t>(index));
      job.end = meaning->is_unread ? StackEnd::kRuntimeFrames : StackEnd::kGeneratedCode;
    }
    ++noted;
  }
  if (!stack->groups.empty()) job.java_frames = std::move(stack);
}

}  // namespace cairn
