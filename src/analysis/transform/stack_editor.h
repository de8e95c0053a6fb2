#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>

#include "profile/profile.h"

namespace cairn {

// Adds stacks and frames to a finished profile. Those that it had keep their IDs.
class StackEditor {
 public:
  explicit StackEditor(Profile& profile) : profile_(profile) {}

  StackId Push(StackId caller, FrameId frame) {
    const auto [entry, added] = stack_ids_.try_emplace({caller, frame}, profile_.stacks.size());
    if (added) profile_.stacks.push_back({caller, frame});
    return entry->second;
  }

  FrameId AddFrame(Frame frame, LineSpan lines) {
    profile_.frames.push_back(frame);
    profile_.frame_lines.push_back(lines);
    return profile_.frames.size() - 1;
  }

  LineSpan AddLines(std::span<const Line> lines) {
    const auto first = static_cast<uint32_t>(profile_.lines.size());
    profile_.lines.insert(profile_.lines.end(), lines.begin(), lines.end());
    return {first, static_cast<uint32_t>(lines.size())};
  }

 private:
  Profile& profile_;
  absl::flat_hash_map<std::pair<StackId, FrameId>, StackId> stack_ids_;
};

}  // namespace cairn
