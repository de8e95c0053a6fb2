#pragma once

#include <algorithm>
#include <vector>

#include "analysis/query/view.h"

// The first step of nearly every question: one pass over the events, on all cores, that adds up
// those which the question does not tell apart. What follows works on the few sums that are left.
namespace cairn {

struct Tally {
  uint64_t count = 0;
  uint64_t sum = 0;  // Two's complement, for fields that can be negative.
  int64_t min = INT64_MAX;
  int64_t max = INT64_MIN;

  bool empty() const { return min > max; }
  void Add(const Tally& other) {
    count += other.count;
    sum += other.sum;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }
};

// Sorts the threads or the stacks of a profile into classes. By default there is only one.
class IdClasses {
 public:
  IdClasses() = default;
  // The class of each ID. They should be small numbers.
  explicit IdClasses(std::vector<uint32_t> classes);
  // A class for each of this many IDs.
  static IdClasses Each(size_t ids);

  size_t count() const { return count_; }
  uint32_t Of(uint32_t id) const {
    if (count_ <= 1) return 0;
    return classes_.empty() ? id : classes_[id];
  }

 private:
  std::vector<uint32_t> classes_;
  size_t count_ = 1;
};

// What tells events apart.
struct Breakdown {
  enum class Keep : uint8_t {
    kAll,
    kCounted,  // Not the further parts of a split allocation, unless they have weight.
    kWeighty,
  };

  IdClasses threads;
  IdClasses stacks;
  std::vector<ColumnId> columns;  // Any others, by their exact values.
  std::vector<size_t> measures;   // Fields to tally, beside the weight.
  Keep keep = Keep::kAll;
  size_t max_cells = SIZE_MAX;
  Nanoseconds time_step = 1;  // Times among the columns differ only if they do in units of this.
};

// The sums, in the order of their first events.
struct Cells {
  // One event of each cell, which stands for all. It has only the columns that tell cells apart.
  EventBlock examples;
  size_t tallies_each = 1;
  std::vector<Tally> tallies;  // For each cell: the weight, and then each measure.

  size_t size() const { return examples.size(); }
  const Tally* TalliesOf(size_t cell) const { return &tallies[cell * tallies_each]; }
  uint64_t WeightOf(size_t cell) const { return TalliesOf(cell)->sum; }
  uint64_t CountOf(size_t cell) const { return TalliesOf(cell)->count; }
};

// Throws an Error past the breakdown's limit.
Cells SumEvents(const View& view, const Breakdown& breakdown);

// A cell for each stack of each process, if it has any weight.
Cells SumByStack(const View& view);
// Both are from SumByStack, and the first has all events of the second. Takes those out of its
// counts and sums, but not of its least and greatest weights.
void SubtractByStack(Cells& whole, const Cells& part, const Profile& profile);
// A cell for each stack of each thread.
Cells SumByThreadAndStack(const View& view);
// Adds the weight of each stack, by StackId, and returns the total.
uint64_t AddStackWeights(const View& view, std::vector<uint64_t>& weights);
// By ThreadId.
std::vector<uint64_t> ThreadWeights(const View& view);
uint64_t TotalWeight(const View& view);

}  // namespace cairn
