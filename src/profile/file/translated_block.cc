#include "profile/file/translated_block.h"

#include "profile/heap.h"

namespace cairn {
namespace {

class TranslatedBlock : public StoredBlock {
 public:
  TranslatedBlock(std::shared_ptr<const StoredBlock> inner, std::shared_ptr<const EventKind> kind,
                  std::shared_ptr<const SegmentTranslation> ids)
      : StoredBlock(*inner),
        inner_(std::move(inner)),
        kind_(std::move(kind)),
        ids_(std::move(ids)),
        is_release_(*kind_ == StoredReleaseKind()),
        released_(kind_->FindField(kReleasedField, FieldType::kDuration)) {
    first = Later(first, ids_->start);
    last = Later(last, ids_->start);
    if (!is_release_) return;
    Bounds& numbers = fields[kReleasedAllocation];
    numbers = {NumberOf(numbers.min), NumberOf(numbers.max)};
  }

  void Load(const Columns& wanted, EventBlock& block) const override {
    inner_->Load(wanted, block);
    const auto change = [&](ColumnId id, auto& column, auto with) {
      if (wanted.Has(id)) return column.Change(with);
      column.Fill(rows, 0);
    };
    const auto later = [&](uint64_t time) { return Later(time, ids_->start); };
    const auto stack = [&](size_t id) { return ids_->stacks[id]; };
    const auto thread = [&](int64_t id) { return id < 0 ? id : ids_->threads[id]; };
    change(kTimeColumn, block.times, later);
    change(kThreadColumn, block.threads, thread);
    change(kStackColumn, block.stacks, stack);
    for (size_t field = 0; field < fields.size(); ++field) {
      const ColumnId id = FieldColumn(field);
      Column<int64_t>& values = block.values[field];
      const FieldType type = kind_->fields[field].type;
      if (type == FieldType::kThread) change(id, values, thread);
      if (type == FieldType::kStack) change(id, values, stack);
      if (type == FieldType::kText)
        change(id, values, [&](size_t at) { return ids_->strings[at]; });
      if (field == released_) change(id, values, later);
    }
    if (is_release_) TranslateReleases(block);
  }

 private:
  int64_t NumberOf(int64_t allocation) const {
    return allocation == kProcessEnded ? allocation : allocation + ids_->first_allocation;
  }

  void TranslateReleases(EventBlock& block) const {
    Column<int64_t>& numbers = block.values[kReleasedAllocation];
    if (fields[kReleasedAllocation].min == kProcessEnded) {
      Column<int64_t> parts;
      for (size_t row = 0; row < rows; ++row) {
        const int64_t part = block.values[kReleasedPart][row];
        parts.push_back(numbers[row] == kProcessEnded ? Later(part, ids_->start) : part);
      }
      block.values[kReleasedPart] = std::move(parts);
    }
    numbers.Change([&](int64_t number) { return NumberOf(number); });
  }

  std::shared_ptr<const StoredBlock> inner_;
  std::shared_ptr<const EventKind> kind_;
  std::shared_ptr<const SegmentTranslation> ids_;
  bool is_release_;
  std::optional<size_t> released_;
};

}  // namespace

std::shared_ptr<const StoredBlock> Translated(std::shared_ptr<const StoredBlock> block,
                                              std::shared_ptr<const EventKind> kind,
                                              std::shared_ptr<const SegmentTranslation> ids) {
  return std::make_shared<TranslatedBlock>(std::move(block), std::move(kind), std::move(ids));
}

}  // namespace cairn
