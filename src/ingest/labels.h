#pragma once

#include "ingest/module_catalog.h"
#include "ingest/task_table.h"

namespace cairn {

// Whether the module was compiled with cairn/label.h.
bool HasLabels(const LoadedModule& module);

// The labels in a copy of a stack, innermost frame first. Those past the frames of a broken walk
// count as its last frame's.
std::vector<FoundLabel> FindLabels(const StackCopy& copy, const Walk& walk);

// Puts labels between the frames of stacks.
class LabelFrames {
 public:
  LabelFrames(ProfileBuilder& builder, ModuleCatalog& modules)
      : builder_(builder), modules_(modules) {}

  // The thread's recent stack with the labels in it. Its last `kernel_depth` frames are the
  // kernel's.
  StackId Insert(std::vector<FoundLabel> labels, const ThreadState& thread, size_t kernel_depth);

 private:
  std::optional<FrameId> FrameOf(ProcessAddress text, const ThreadState& thread);

  ProfileBuilder& builder_;
  ModuleCatalog& modules_;
  absl::flat_hash_map<std::pair<ModuleId, ModuleAddress>, FrameId> frames_;
};

}  // namespace cairn
