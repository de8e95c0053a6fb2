#pragma once

#include <memory>
#include <vector>

#include "profile/event_set.h"

namespace cairn {

// How the IDs and times of one segment become those of the profile that it is joined into.
struct SegmentTranslation {
  std::vector<StringId> strings;
  std::vector<StackId> stacks;
  std::vector<ThreadId> threads;
  Nanoseconds start = 0;
  int64_t first_allocation = 0;
};

// Times that would pass INT64_MAX, which stands for never, stay there.
inline int64_t Later(uint64_t time, Nanoseconds by) {
  return static_cast<int64_t>(time < INT64_MAX - by ? time + by : INT64_MAX);
}

// The block's events stay where they are, and are translated whenever they are read.
std::shared_ptr<const StoredBlock> Translated(std::shared_ptr<const StoredBlock> block,
                                              std::shared_ptr<const EventKind> kind,
                                              std::shared_ptr<const SegmentTranslation> ids);

}  // namespace cairn
