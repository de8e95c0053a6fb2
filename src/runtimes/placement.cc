#include "runtimes/placement.h"

#include <algorithm>

namespace cairn {
namespace {

bool AnyContains(const std::vector<ModuleRange>& ranges, ModuleAddress address) {
  return std::ranges::any_of(ranges, [&](ModuleRange range) { return range.Contains(address); });
}

class Placer {
 public:
  Placer(const RuntimeStack& stack, std::span<const NativeFrame> natives, bool is_whole)
      : stack_(stack),
        loop_(*stack.loop),
        natives_(natives),
        starts_(std::span(stack.frame_starts)
                    .first(std::min(stack.frame_starts.size(), natives.size()))),
        is_whole_(is_whole) {
    for (size_t depth = 0; depth < natives.size(); ++depth) {
      if (natives[depth].is_in_interpreter && AnyContains(loop_.parts, natives[depth].inside))
        loops_.push_back(depth);
    }
  }

  Placement Run() && {
    if (stack_.is_unread) {
      if (!loops_.empty()) Add(loops_.back(), stack_.gap);
      return std::move(result_);
    }
    switch (loop_.matching) {
      case InterpreterLoop::Matching::kByAnchors: PlaceByAnchors(); break;
      case InterpreterLoop::Matching::kOneFrameEach: PlaceInOrder(); break;
      case InterpreterLoop::Matching::kOneGroupEach: PlaceGroupsInOrder(); break;
    }
    std::vector<Placement::Frame>& frames = result_.frames;
    if (stack_.state)
      frames.insert(frames.begin(), {frames.empty() ? 0 : frames.front().depth, &*stack_.state});
    return std::move(result_);
  }

 private:
  void Add(size_t depth, const RuntimeFrame& frame) {
    result_.frames.push_back({depth, &frame});
    result_.is_broken |= frame.function->identity == stack_.gap.function->identity;
  }

  // A thread can run on several stacks, so the starts need not rise. But anchors come nearly in
  // order, which keeps each search short.
  std::optional<size_t> HostOf(ProcessAddress anchor) {
    for (size_t tried = 0; tried + 1 < starts_.size(); ++tried) {
      if (ProcessRange{starts_[searched_], starts_[searched_ + 1]}.Contains(anchor) &&
          natives_[searched_].is_in_interpreter) {
        return searched_;
      }
      searched_ = (searched_ + 1) % (starts_.size() - 1);
    }
    return std::nullopt;
  }

  bool IsOnWalkedStack(ProcessAddress anchor) const {
    return !starts_.empty() && ProcessRange{starts_.front(), starts_.back()}.Contains(anchor);
  }

  bool IsFrameless(size_t depth) const {
    return natives_[depth].is_in_interpreter &&
           AnyContains(loop_.frameless, natives_[depth].inside);
  }

  // For frames whose own anchor was never reached.
  size_t NextLoop(std::optional<size_t> last_host) const {
    const auto next = last_host ? std::ranges::upper_bound(loops_, *last_host) : loops_.begin();
    return next != loops_.end() ? *next : natives_.size();
  }

  void PlaceByAnchors() {
    const bool is_linking = IsFrameless(0);
    std::vector<size_t> hosts;
    for (const RuntimeStack::Group& group : stack_.groups) {
      const std::optional<size_t> host = group.anchor ? HostOf(*group.anchor) : std::nullopt;
      const size_t depth =
          group.anchor ? host.value_or(natives_.size())
                       : NextLoop(hosts.empty() ? std::nullopt : std::optional(hosts.back()));
      if (host) hosts.push_back(*host);
      if (is_linking && host == 0) continue;
      for (const RuntimeFrame& frame : group.frames) Add(depth, frame);
      const bool is_astray = !group.anchor || (!host && IsOnWalkedStack(*group.anchor));
      if (group.is_cut || (is_astray && !group.frames.empty())) Add(depth, stack_.gap);
    }
    std::ranges::sort(hosts);
    // The link to the outer frames may be left from an earlier call, and lead anywhere.
    if (is_linking && (result_.is_broken || hosts != loops_)) {
      result_ = {};
      return Add(0, stack_.gap);
    }
    // Only the innermost loop can be without frames, while it starts or ends. Those past the last
    // anchor may run another greenlet's.
    for (size_t i = 1; i < loops_.size() && !hosts.empty() && loops_[i] < hosts.back(); ++i) {
      if (!std::ranges::binary_search(hosts, loops_[i]) && !result_.is_broken)
        Add(loops_[i], stack_.gap);
    }
    std::ranges::stable_sort(result_.frames, {}, &Placement::Frame::depth);
  }

  void PlaceInOrder() {
    size_t next = !loops_.empty() && IsFrameless(loops_[0]);
    size_t depth = natives_.size();
    for (const RuntimeStack::Group& group : stack_.groups) {
      for (const RuntimeFrame& frame : group.frames) {
        if (frame.function->is_call) {
          // C code can link frames that no loop runs, and nothing tells which ones those are.
          result_.is_broken |= is_whole_ && next >= loops_.size();
          depth = next < loops_.size() ? loops_[next++] : natives_.size();
        }
        Add(depth, frame);
      }
      if (!group.is_cut) continue;
      // Which loops the missing frames had is unknown, and so is the place of any further ones.
      Add(next < loops_.size() ? loops_[next] : natives_.size(), stack_.gap);
      return;
    }
  }

  // The innermost native frame of each run of the loop.
  std::vector<size_t> FindRuns() const {
    std::vector<size_t> runs;
    bool continues = false;
    for (const size_t depth : loops_) {
      if (!continues) runs.push_back(depth);
      continues = depth + 1 < natives_.size() && natives_[depth + 1].is_in_interpreter &&
                  AnyContains(loop_.continuers, natives_[depth + 1].inside);
    }
    return runs;
  }

  // Whether the interpreter's frames may be those of one fiber, and the native ones another's.
  bool IsBetweenFibers() {
    const auto is_switcher = [&](const NativeFrame& native) {
      return native.is_in_interpreter && AnyContains(loop_.switchers, native.inside);
    };
    if (std::ranges::any_of(natives_, is_switcher)) return true;
    if (!stack_.home || !is_whole_ || starts_.empty()) return false;
    // The function that changes stacks may start on one and end on another.
    constexpr uint64_t kMostFrameBytes = 64 << 10;
    if (const std::optional<size_t> host = HostOf(*stack_.home))
      return starts_[*host + 1] - starts_[*host] > kMostFrameBytes;
    // Where the outermost frame ends is not known.
    return *stack_.home - starts_.back() >= kPageBytes;
  }

  // While the innermost run starts or ends, it may have only its native frame, or only its group.
  // So whole stacks are matched from the outside.
  void PlaceGroupsInOrder() {
    const std::vector<size_t> runs = FindRuns();
    std::span<const RuntimeStack::Group> groups = stack_.groups;
    const auto needs_run = [](const auto& group) {
      return group.is_of_loop && !group.is_on_other_stack;
    };
    // Before an interpreter has started, its variables may not even be in memory.
    const auto has_frames = [](const auto& group) { return !group.frames.empty(); };
    if (is_whole_ && runs.empty() && std::ranges::none_of(groups, has_frames)) return;
    if (IsBetweenFibers()) return Add(NextLoop(std::nullopt), stack_.gap);
    const size_t needed = std::ranges::count_if(groups, needs_run);
    size_t next = 0;
    bool is_astray = false;
    if (is_whole_ && std::ranges::none_of(groups, &RuntimeStack::Group::is_cut)) {
      if (needed == runs.size() + 1 && groups.front().frames.size() <= 1) {
        groups = groups.subspan(1);
      } else if (needed + 1 == runs.size()) {
        next = 1;
      } else {
        is_astray = needed != runs.size();
      }
    }
    size_t depth =
        std::ranges::find_if(natives_, &NativeFrame::is_in_interpreter) - natives_.begin();
    for (const RuntimeStack::Group& group : groups) {
      if (group.is_of_loop || group.is_cut || group.is_on_other_stack)
        depth = next < runs.size() && !group.is_on_other_stack ? runs[next++] : natives_.size();
      for (const RuntimeFrame& frame : group.frames) Add(depth, frame);
      if (group.is_cut) Add(depth, stack_.gap);
    }
    if (stack_.may_be_unfilled && natives_[0].is_generated && !result_.frames.empty())
      result_.frames.erase(result_.frames.begin());
    if (is_astray) Add(depth, stack_.gap);
  }

  const RuntimeStack& stack_;
  const InterpreterLoop& loop_;
  std::span<const NativeFrame> natives_;
  std::span<const ProcessAddress> starts_;
  bool is_whole_;
  std::vector<size_t> loops_;  // The depths of the loop's native frames.
  size_t searched_ = 0;
  Placement result_;
};

Placement PlaceByDepths(const RuntimeStack& stack, size_t natives) {
  Placement placement;
  for (const RuntimeStack::Group& group : stack.groups) {
    const size_t depth = group.depth.value_or(natives);
    if (depth >= natives) break;
    for (const RuntimeFrame& frame : group.frames) placement.frames.push_back({depth, &frame});
    if (group.is_cut) placement.frames.push_back({depth, &stack.gap});
    placement.is_broken |= group.is_cut;
  }
  return placement;
}

}  // namespace

Placement Place(const RuntimeStack& stack, std::span<const NativeFrame> natives, bool is_whole) {
  if (stack.placer) return stack.placer->Place(stack, natives);
  return !stack.loop ? PlaceByDepths(stack, natives.size())
                     : Placer(stack, natives, is_whole).Run();
}

}  // namespace cairn
