#pragma once

#include "ingest/stacks/frame_table.h"
#include "ingest/stacks/recent_stack.h"

namespace cairn {

// Puts labels between the frames of stacks. The replay thread owns it.
class LabelFrames {
 public:
  LabelFrames(ProfileBuilder& builder, FrameTable& frames) : builder_(builder), frames_(frames) {}

  // The recent stack with the labels in it. Its frames past `user_depth` are the kernel's.
  StackId Insert(std::vector<FoundLabel> labels, const CodeSnapshot& code,
                 const RecentStack& recent, size_t user_depth);
  void StartSegment() { ids_ = {}; }

 private:
  std::optional<FrameId> FrameOf(ProcessAddress text, const CodeSnapshot& code);

  ProfileBuilder& builder_;
  FrameTable& frames_;
  absl::flat_hash_map<std::pair<uint64_t, ModuleAddress>, FrameId> ids_;  // By Binary::serial.
};

}  // namespace cairn
