#include "capture/record_queue.h"

#include <algorithm>

namespace cairn {
namespace {

constexpr size_t kMaxQueuedBytes = 48 << 20;

size_t Aligned(size_t offset) {
  return (offset + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
}

}  // namespace

void RecordQueue::Push(RecordSource& source, Nanoseconds time, std::initializer_list<Bytes> parts) {
  const size_t offset = Aligned(bytes_.size());
  bytes_.resize(offset);
  for (const Bytes part : parts) bytes_.insert(bytes_.end(), part.begin(), part.end());
  entries_.push_back({time, &source, offset, bytes_.size() - offset});
}

bool RecordQueue::IsFull() const { return bytes_.size() > kMaxQueuedBytes; }

bool RecordQueue::DeliverUpTo(Nanoseconds time) {
  const auto added = entries_.begin() + static_cast<ptrdiff_t>(sorted_);
  if (!std::ranges::is_sorted(added, entries_.end(), {}, &Entry::time)) {
    std::ranges::stable_sort(added, entries_.end(), {}, &Entry::time);
  }
  std::ranges::inplace_merge(entries_, added, {}, &Entry::time);
  delivered_ = std::min(time, horizon_);
  const auto later = std::ranges::upper_bound(entries_, delivered_, {}, &Entry::time);
  for (const Entry& entry : std::span(entries_.begin(), later)) {
    if (catch_up_) catch_up_(entry.time);
    entry.source->Deliver(Bytes(bytes_).subspan(entry.offset, entry.size));
  }
  if (catch_up_) catch_up_(delivered_);
  entries_.erase(entries_.begin(), later);
  sorted_ = entries_.size();
  Compact();
  return std::exchange(horizon_, kEndOfTime) != kEndOfTime;
}

void RecordQueue::Compact() {
  size_t waiting = 0;
  for (const Entry& entry : entries_) waiting += entry.size;
  if (waiting > bytes_.size() / 3 * 2) return;
  std::vector<Entry*> by_offset;
  for (Entry& entry : entries_) by_offset.push_back(&entry);
  std::ranges::sort(by_offset, {}, &Entry::offset);
  size_t end = 0;
  for (Entry* entry : by_offset) {
    std::memmove(bytes_.data() + Aligned(end), bytes_.data() + entry->offset, entry->size);
    entry->offset = Aligned(end);
    end = entry->offset + entry->size;
  }
  bytes_.resize(end);
}

}  // namespace cairn
