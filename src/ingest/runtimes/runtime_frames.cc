#include "ingest/runtimes/runtime_frames.h"

#include <ranges>

namespace cairn {
namespace {

bool IsUserCode(const Profile& profile, FrameId frame) {
  return !profile.frames[frame].Has(Frame::kLabel) && !IsInterpreted(profile.KindOf(frame)) &&
         profile.KindOf(frame) != ModuleKind::kKernel;
}

}  // namespace

FrameId RuntimeFrames::IdOf(const RuntimeFrame& frame) {
  constexpr size_t kMostRemembered = 500'000;
  if (ids_.size() == kMostRemembered) ids_.clear();
  const RuntimeFunction& function = *frame.function;
  const auto [entry, added] = ids_.try_emplace({function.identity, frame.position});
  if (!added) return entry->second;
  // Each file is a module, so that functions of one name in different files stay apart.
  const ModuleId module = builder_.AddModule({function.language, function.file});
  return entry->second = builder_.AddNamedFrame({builder_.AddFunction(function.name, module),
                                                 builder_.String(function.file),
                                                 function.LineAt(frame.position)});
}

StackId RuntimeFrames::Insert(StackId native, const RuntimeStack& stack) {
  const Profile& profile = builder_.profile();
  nodes_.clear();
  natives_.clear();
  std::optional<ModuleId> interpreter;
  StackId id = native;
  for (; id >= kFirstStack; id = profile.stacks[id].caller) {
    nodes_.push_back(id);
    const FrameId frame = profile.stacks[id].frame;
    if (!IsUserCode(profile, frame)) continue;
    const Frame& walked = profile.frames[frame];
    // A process may hold the interpreters of several languages.
    if (walked.Has(Frame::kInterpreter) && walked.module != interpreter && stack.binary &&
        profile.modules[walked.module].identity == *stack.binary) {
      interpreter = walked.module;
    }
    natives_.push_back({.inside = walked.inside(),
                        .is_in_interpreter = walked.module == interpreter,
                        .is_generated = profile.KindOf(frame) == ModuleKind::kGenerated,
                        .has_unwind_info = walked.source == FrameSource::kCfi});
  }
  if (natives_.empty()) return native;
  const bool is_whole = !IsBroken(static_cast<StackEnd>(id));
  Placement placement = Place(stack, natives_, is_whole);
  if (is_whole && placement.is_broken) id = EmptyStack(StackEnd::kRuntimeFrames);
  size_t depth = natives_.size();
  const auto push_placed = [&] {
    std::vector<Placement::Frame>& frames = placement.frames;
    for (; !frames.empty() && frames.back().depth >= depth; frames.pop_back())
      id = builder_.Push(id, IdOf(*frames.back().frame));
  };
  push_placed();
  for (const StackId node : std::views::reverse(nodes_)) {
    const auto [caller, frame] = profile.stacks[node];
    id = id == caller ? node : builder_.Push(id, frame);
    if (!IsUserCode(profile, frame)) continue;
    --depth;
    push_placed();
  }
  return id;
}

}  // namespace cairn
