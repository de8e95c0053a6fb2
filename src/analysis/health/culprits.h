#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "analysis/health/doctor.h"
#include "analysis/health/stack_breaks.h"

namespace cairn {

// What the stacks say about one function at which walks broke, or needed repair.
struct Culprit {
  FunctionId function = StackBreaks::kNoFunction;
  bool repaired = false;
  uint64_t stacks = 0;
  uint64_t weight = 0;
  // These count stacks. A repaired one counts for how it would have ended.
  std::map<StackEnd, uint64_t> ends;
  std::map<Break::Sign, uint64_t> signs;
  std::map<FrameId, uint64_t> frames;
  std::map<ThreadId, uint64_t> threads;
  std::set<FrameId> garbage;
  std::set<FrameId> labels;
  uint32_t depth = 0;
};

struct Culprits : StackTally {
  std::vector<ThreadHealth> threads;
  std::vector<Culprit> culprits;

  Culprits(std::span<const View> views, const StackBreaks& breaks);
};

// The key with the greatest count.
template <typename Key>
Key Commonest(const std::map<Key, uint64_t>& counts) {
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

}  // namespace cairn
