#pragma once

#include <string>
#include <utility>
#include <vector>

#include "profile/profile.h"

namespace cairn {

// What a segment has gained since its last part. It points into nothing, so another thread can
// write it while the builder goes on.
struct SegmentPart {
  // New rows, whose IDs follow those of the parts before.
  std::vector<std::string> strings;
  std::vector<ModuleIdentity> modules;
  std::vector<Frame> frames;
  std::vector<StackNode> stacks;
  std::vector<EventKind> kinds;

  // Rows that are new or have changed, by rising ID.
  std::vector<std::pair<ProcessId, Process>> processes;
  std::vector<std::pair<ThreadId, Thread>> threads;
  std::vector<std::pair<FunctionId, Function>> functions;
  std::vector<std::pair<FrameId, LineSpan>> named_frames;  // Into `lines`.
  std::vector<Line> lines;
  std::vector<std::pair<ModuleId, std::string>> advice;
  std::vector<std::pair<std::string, std::string>> facts;

  std::vector<EventBlock> events;  // By KindId, in any order of time.
  std::vector<Loss> losses;
};

// Puts each changed process or thread at its ID.
void MoveById(auto& changed, auto& all) {
  for (auto& [id, task] : changed) {
    if (id >= all.size()) all.resize(id + 1);
    all[id] = std::move(task);
  }
}

}  // namespace cairn
