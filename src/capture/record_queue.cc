#include "capture/record_queue.h"

#include <algorithm>
#include <utility>

namespace cairn {
namespace {

// GCC takes a function that only prefetches for one that does nothing, and drops its calls.
[[gnu::always_inline]] inline void PrefetchStart(Bytes bytes) {
  constexpr size_t kLineBytes = 64;
  constexpr size_t kMostBytes = 1024;
  for (size_t at = 0; at < std::min(bytes.size(), kMostBytes); at += kLineBytes)
    __builtin_prefetch(&bytes[at]);
}

}  // namespace

void RecordBatch::Deliver(DeferredProcesses* deferred) const {
  constexpr size_t kRecordsAhead = 6;
  for (size_t index = 0; index < records_.size(); ++index) {
    // Another core wrote the records, and waiting for each in turn would take longer than its
    // replay.
    if (index + kRecordsAhead < records_.size())
      PrefetchStart(records_[index + kRecordsAhead].bytes);
    const Record& record = records_[index];
    for (RecordSource* source : interleaved_) source->DeliverUpTo(record.time);
    if (deferred != nullptr) {
      deferred->Pass(*record.source, record.time, record.bytes);
    } else {
      record.source->Deliver(record.bytes);
    }
  }
  if (deferred != nullptr) deferred->EndBatch(time_);
  for (RecordSource* source : interleaved_) source->DeliverUpTo(time_);
}

void RecordQueue::Push(RecordSource& source, Nanoseconds time, std::initializer_list<Bytes> parts) {
  constexpr size_t kChunkBytes = 120 << 10;
  size_t size = 0;
  for (const Bytes part : parts) size += part.size();
  const size_t room = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
  if (chunks_.empty() || room > free_.size()) {
    const size_t bytes = std::max(room, kChunkBytes);
    chunks_.push_back({std::make_unique_for_overwrite<uint8_t[]>(bytes)});
    free_ = {chunks_.back().memory.get(), bytes};
  }
  uint8_t* end = free_.data();
  // GCC 12 compiles std::ranges::copy of a span to a loop over single bytes.
  for (const Bytes part : parts) end = std::copy_n(part.data(), part.size(), end);
  records_.push_back({time, &source, free_.first(size)});
  free_ = free_.subspan(room);
  pushed_bytes_ += room;
  chunks_.back().latest = std::max(chunks_.back().latest, time);
}

RecordBatch RecordQueue::TakeUpTo(Nanoseconds time) {
  using Record = RecordBatch::Record;
  const auto added = records_.begin() + static_cast<ptrdiff_t>(sorted_);
  if (!std::ranges::is_sorted(added, records_.end(), {}, &Record::time)) {
    std::ranges::stable_sort(added, records_.end(), {}, &Record::time);
  }
  std::ranges::inplace_merge(records_, added, {}, &Record::time);

  pushed_bytes_ = 0;
  has_waking_ = false;
  RecordBatch batch;
  batch.time_ = taken_until_ = std::min(time, horizon_);
  batch.is_cut_short_ = std::exchange(horizon_, kEndOfTime) != kEndOfTime;
  batch.interleaved_ = std::exchange(interleaved_, {});
  const auto later = std::ranges::upper_bound(records_, taken_until_, {}, &Record::time);
  batch.records_.assign(records_.begin(), later);
  records_.erase(records_.begin(), later);
  sorted_ = records_.size();
  for (const Record& record : batch.records_) batch.bytes_ += sizeof record + record.bytes.size();

  // The last chunk is still being filled.
  for (size_t index = 0; index + 1 < chunks_.size(); ++index) {
    if (chunks_[index].latest <= taken_until_) batch.chunks_.push_back(std::move(chunks_[index]));
  }
  std::erase_if(chunks_, [](const RecordBatch::Chunk& chunk) { return !chunk.memory; });
  return batch;
}

}  // namespace cairn
