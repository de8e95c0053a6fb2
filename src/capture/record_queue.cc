#include "capture/record_queue.h"

#include <algorithm>

namespace cairn {
namespace {

constexpr size_t kMaxQueuedBytes = 48 << 20;

size_t AlignEnd(std::vector<uint8_t>& bytes) {
  bytes.resize((bytes.size() + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t));
  return bytes.size();
}

}  // namespace

void RecordQueue::Push(RecordSource& source, Nanoseconds time, std::initializer_list<Bytes> parts) {
  const size_t offset = AlignEnd(bytes_);
  for (const Bytes part : parts) bytes_.insert(bytes_.end(), part.begin(), part.end());
  entries_.push_back({time, &source, offset, bytes_.size() - offset});
}

bool RecordQueue::IsFull() const { return bytes_.size() > kMaxQueuedBytes; }

void RecordQueue::DeliverUpTo(Nanoseconds time) {
  if (!std::ranges::is_sorted(entries_, {}, &Entry::time)) {
    std::ranges::stable_sort(entries_, {}, &Entry::time);
  }
  spare_bytes_.clear();
  size_t kept = 0;
  for (const Entry entry : entries_) {
    const Bytes record = Bytes(bytes_).subspan(entry.offset, entry.size);
    if (entry.time <= time) {
      entry.source->Deliver(record);
    } else {
      entries_[kept++] = {entry.time, entry.source, AlignEnd(spare_bytes_), entry.size};
      spare_bytes_.insert(spare_bytes_.end(), record.begin(), record.end());
    }
  }
  entries_.resize(kept);
  bytes_.assign(spare_bytes_.begin(), spare_bytes_.end());
}

}  // namespace cairn
