#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "profile/events.h"

namespace cairn {

// Writers split events into blocks of at most this many.
inline constexpr size_t kMaxBlockRows = 1 << 16;

// The least and the greatest value in a column of a block.
struct Bounds {
  int64_t min = 0;
  int64_t max = 0;
};

// What is known of a block without reading it. It lets a question skip the block.
struct BlockSummary {
  uint32_t rows = 0;
  Nanoseconds first = 0;
  Nanoseconds last = 0;
  std::vector<Bounds> fields;

  // Of the rows from `first_row` to `end_row`, which are in time order.
  static BlockSummary Of(const EventBlock& block, size_t first_row, size_t end_row);
};

// Some thousands of events of one kind, in time order, wherever they are kept. It never changes, so
// any thread may load it.
class StoredBlock : public BlockSummary {
 public:
  explicit StoredBlock(BlockSummary summary) : BlockSummary(std::move(summary)) {}
  virtual ~StoredBlock() = default;

  // Replaces the content of `block`. Columns that are not wanted may be left as zeros. Throws an
  // Error if the stored bytes are damaged.
  virtual void Load(const Columns& wanted, EventBlock& block) const = 0;
};

// A change that is made to each block as it is read, such as a transform's new stack IDs. It may
// drop rows, and it leaves times as they are. Several threads may call it at once.
struct Rewrite {
  Columns needs;
  std::function<void(EventBlock&)> apply;
};

class HeapReleases;

// All events of one kind. Copies share the blocks. profile/scan.h reads them.
struct EventSet {
  struct Entry {
    std::shared_ptr<const StoredBlock> block;
    // Set if the rows are allocations that are yet to be joined with `releases`.
    std::optional<uint64_t> first_allocation;
  };

  EventKind kind;
  std::vector<Entry> blocks;  // None is empty. Their times may overlap.
  std::shared_ptr<const HeapReleases> releases;
  std::vector<Rewrite> rewrites;

  // These two are of the events as they were recorded, before any rewrite.
  bool empty() const { return blocks.empty(); }
  Nanoseconds last_time() const;

  // The events may be in any order.
  void AddFromMemory(EventBlock events);
};

}  // namespace cairn
