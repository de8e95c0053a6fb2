#include "analysis/transform/transform.h"

#include <algorithm>

#include "analysis/query/function_pattern.h"
#include "analysis/transform/frame_choice.h"
#include "analysis/transform/open_functions.h"
#include "analysis/transform/rejoin.h"
#include "analysis/transform/stack_editor.h"

namespace cairn {
namespace {

constexpr FrameId kNotCollapsed = UINT32_MAX;

// Each stack comes right before all that it calls.
std::vector<StackId> DepthFirst(const std::vector<StackNode>& stacks) {
  std::vector<uint32_t> sizes(stacks.size(), 1);
  for (StackId id = stacks.size() - 1; id >= kFirstStack; --id)
    sizes[stacks[id].caller] += sizes[id];
  std::vector<uint32_t> next_places(stacks.size());
  for (StackId id = 1; id < kFirstStack; ++id)
    next_places[id] = next_places[id - 1] + sizes[id - 1] - 1;
  std::vector<StackId> order(stacks.size() - kFirstStack);
  for (StackId id = kFirstStack; id < stacks.size(); ++id) {
    uint32_t& place = next_places[stacks[id].caller];
    order[place] = id;
    next_places[id] = place + 1;
    place += sizes[id];
  }
  return order;
}

class Rewriter {
 public:
  Rewriter(Profile& profile, const Transforms& transforms)
      : profile_(profile),
        editor_(profile),
        collapse_recursion_(transforms.collapse_recursion),
        module_frames_(profile.modules.size(), kNotCollapsed) {
    for (const std::string& pattern : transforms.collapse_modules) {
      for (const ModuleId module : MatchModules(profile, pattern)) AddModuleFrame(module);
    }
    merged_.resize(profile.functions.size());
    for (const std::string& pattern : transforms.merge) {
      const std::vector<bool> matches = MatchFunctions(profile, pattern);
      for (FunctionId id = 0; id < matches.size(); ++id) merged_[id] = merged_[id] || matches[id];
    }
    if (!transforms.start_at.empty()) starts_ = MatchFunctions(profile, transforms.start_at);
  }

  // Replaces the profile's stacks, and returns the new ID of each old one.
  std::vector<StackId> Run() {
    const std::vector<StackNode> old =
        std::exchange(profile_.stacks, std::vector<StackNode>(kFirstStack));
    std::vector<StackId> ids(old.size());
    std::vector<bool> started(old.size(), starts_.empty());
    for (StackId id = 0; id < kFirstStack; ++id) ids[id] = id;
    std::vector<uint32_t> depths(old.size());
    std::vector<size_t> history_sizes(old.size());
    for (const StackId id : DepthFirst(old)) {
      const auto [caller, frame] = old[id];
      calls_.ReturnTo(depths[caller], history_sizes[caller]);
      const std::span<const Line> lines = profile_.LinesOf(frame);
      StackId base = ids[caller];
      size_t first = 0;
      started[id] = started[caller];
      if (!started[id]) {
        const auto start =
            std::ranges::find_if(lines, [&](const Line& line) { return starts_[line.function]; });
        started[id] = start != lines.end();
        if (started[id]) {
          base = EmptyStack(StackEnd::kRoot);
          first = start - lines.begin();
          calls_.CutTo(0);
        }
      }
      ids[id] = Extend(base, frame, first);
      depths[id] = calls_.depth();
      history_sizes[id] = calls_.history_size();
    }
    return ids;
  }

 private:
  using Indexes = std::vector<uint32_t>;  // Into a frame's lines.

  void AddModuleFrame(ModuleId module) {
    if (module_frames_[module] != kNotCollapsed) return;
    const Line line{static_cast<FunctionId>(profile_.functions.size())};
    profile_.functions.push_back({static_cast<StringId>(profile_.strings.size()), module});
    profile_.strings.emplace_back(profile_.modules[module].identity.FileName());
    module_frames_[module] =
        editor_.AddFrame({ModuleAddress(profile_.frames.size()), module, Frame::kNoAddress},
                         editor_.AddLines({&line, 1}));
  }

  StackId Extend(StackId base, FrameId frame, size_t first) {
    const FrameId collapsed = module_frames_[profile_.frames[frame].module];
    if (collapsed != kNotCollapsed && !profile_.frames[frame].Has(Frame::kLabel)) {
      if (base >= kFirstStack && profile_.stacks[base].frame == collapsed) return base;
      frame = collapsed;
      first = 0;
    }
    kept_.clear();
    for (uint32_t i = first; i < profile_.LinesOf(frame).size(); ++i) {
      const FunctionId function = profile_.LinesOf(frame)[i].function;
      if (merged_[function]) continue;
      if (collapse_recursion_) {
        base = CutBack(base, function);
        calls_.Push({function, base, frame, i, static_cast<uint32_t>(kept_.size())});
      }
      kept_.push_back(i);
    }
    return Push(base, frame, kept_);
  }

  // Removes an earlier call of the function, and all that it called.
  StackId CutBack(StackId base, FunctionId function) {
    const std::optional<uint32_t> depth = calls_.Find(function);
    if (!depth) return base;
    const size_t removed = calls_.depth() - *depth;
    calls_.CutTo(*depth);
    if (removed <= kept_.size()) {
      kept_.resize(kept_.size() - removed);
      return base;
    }
    kept_.clear();
    const OpenFunctions::Call& earlier = calls_.At(*depth);
    Indexes outer;
    for (uint32_t at = *depth - earlier.earlier_in_frame; at < *depth; ++at)
      outer.push_back(calls_.At(at).line);
    return Push(earlier.base, earlier.frame, outer);
  }

  // Pushes a frame that has only some of its functions.
  StackId Push(StackId base, FrameId frame, const Indexes& kept) {
    if (kept.size() == profile_.LinesOf(frame).size()) return editor_.Push(base, frame);
    if (kept.empty()) return base;
    const auto [entry, added] = partial_frames_.try_emplace({frame, kept});
    if (added) {
      std::vector<Line> lines;
      for (const uint32_t i : kept) lines.push_back(profile_.LinesOf(frame)[i]);
      lines.front().inlined = false;
      entry->second = editor_.AddFrame(profile_.frames[frame], editor_.AddLines(lines));
    }
    return editor_.Push(base, entry->second);
  }

  Profile& profile_;
  StackEditor editor_;
  bool collapse_recursion_;
  std::vector<FrameId> module_frames_;
  std::vector<bool> merged_;
  std::vector<bool> starts_;
  Indexes kept_;
  OpenFunctions calls_;
  absl::flat_hash_map<std::pair<FrameId, Indexes>, FrameId> partial_frames_;
};

void DropExcludedStacks(Profile& profile, const Selection& selection) {
  Selection by_stack{.focus = selection.focus, .ignore = selection.ignore};
  if (!selection.transforms.start_at.empty())
    by_stack.focus.push_back(selection.transforms.start_at);
  if (by_stack.focus.empty() && by_stack.ignore.empty()) return;
  const auto drop =
      [filter = std::make_shared<const EventFilter>(profile, by_stack)](EventBlock& block) {
        block.KeepIf([&](size_t row) { return filter->HasStack(block.stacks[row]); });
      };
  for (EventSet& events : profile.events) events.rewrites.push_back({{kStackColumn}, drop});
}

void RenumberStacks(Profile& profile, std::vector<StackId> new_ids) {
  const auto ids = std::make_shared<const std::vector<StackId>>(std::move(new_ids));
  for (EventSet& events : profile.events) {
    const auto renumber = [ids, fields = events.kind.fields](EventBlock& block) {
      const auto new_id = [&](size_t id) { return (*ids)[id]; };
      block.stacks.Change(new_id);
      for (size_t i = 0; i < fields.size(); ++i) {
        if (fields[i].type == FieldType::kStack) block.values[i].Change(new_id);
      }
    };
    events.rewrites.push_back({{}, renumber});
  }
}

}  // namespace

Selection Transform(Profile& profile, Selection selection) {
  Transforms& transforms = selection.transforms;
  if (std::exchange(transforms.rejoin, false)) Rejoin(profile);
  if (transforms.empty()) return selection;
  DropExcludedStacks(profile, selection);
  if (const FrameChoice frames = std::exchange(transforms.frames, FrameChoice::kAll);
      frames != FrameChoice::kAll) {
    RenumberStacks(profile, KeepChosenFrames(profile, frames));
  }
  if (!transforms.empty()) RenumberStacks(profile, Rewriter(profile, transforms).Run());
  transforms = {};
  selection.focus.clear();
  selection.ignore.clear();
  return selection;
}

}  // namespace cairn
