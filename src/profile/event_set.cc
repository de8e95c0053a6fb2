#include "profile/event_set.h"

#include <algorithm>

namespace cairn {
namespace {

// A slice of the events that a builder collected.
class MemoryBlock : public StoredBlock {
 public:
  MemoryBlock(std::shared_ptr<const EventBlock> events, size_t first_row, size_t end_row)
      : StoredBlock(BlockSummary::Of(*events, first_row, end_row)),
        events_(std::move(events)),
        first_row_(first_row) {}

  void Load(const Columns& wanted, EventBlock& block) const override {
    const auto copy = [&](ColumnId id, const auto& from, auto& to) {
      to.Fill(wanted.Has(id) ? 0 : rows, 0);
      if (wanted.Has(id)) to.Append(from, first_row_, first_row_ + rows);
    };
    copy(kTimeColumn, events_->times, block.times);
    copy(kThreadColumn, events_->threads, block.threads);
    copy(kStackColumn, events_->stacks, block.stacks);
    copy(kCpuColumn, events_->cpus, block.cpus);
    block.values.resize(fields.size());
    for (size_t i = 0; i < fields.size(); ++i) {
      copy(FieldColumn(i), events_->values[i], block.values[i]);
    }
  }

 private:
  std::shared_ptr<const EventBlock> events_;
  size_t first_row_;
};

}  // namespace

BlockSummary BlockSummary::Of(const EventBlock& block, size_t first_row, size_t end_row) {
  BlockSummary summary{static_cast<uint32_t>(end_row - first_row), block.times[first_row],
                       block.times[end_row - 1]};
  for (const Column<int64_t>& column : block.values) {
    Bounds bounds{column[first_row], column[first_row]};
    for (size_t row = first_row; row < end_row && !column.is_uniform(); ++row) {
      bounds = {std::min(bounds.min, column[row]), std::max(bounds.max, column[row])};
    }
    summary.fields.push_back(bounds);
  }
  return summary;
}

Nanoseconds EventSet::last_time() const {
  Nanoseconds last = 0;
  for (const Entry& entry : blocks) last = std::max(last, entry.block->last);
  return last;
}

void EventSet::AddFromMemory(EventBlock events) {
  events.SortByTime();
  const auto all = std::make_shared<const EventBlock>(std::move(events));
  for (size_t row = 0; row < all->size(); row += kMaxBlockRows) {
    blocks.push_back(
        {std::make_shared<MemoryBlock>(all, row, std::min(all->size(), row + kMaxBlockRows))});
  }
}

}  // namespace cairn
