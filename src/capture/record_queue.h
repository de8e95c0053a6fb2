#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "capture/deferred_processes.h"

namespace cairn {

// Records in time order, for the replay thread. A record's bytes may belong to a later batch or to
// the queue, so batches must be delivered and destroyed in order, and before the queue.
class RecordBatch {
 public:
  // Every record up to this time is in this batch, or in an earlier one.
  Nanoseconds time() const { return time_; }
  // Whether a ring has more, which the next round should fetch at once.
  bool is_cut_short() const { return is_cut_short_; }
  size_t bytes() const { return bytes_; }

  // With `deferred`, the records go through that.
  void Deliver(DeferredProcesses* deferred = nullptr) const;

 private:
  friend class RecordQueue;
  struct Record {
    Nanoseconds time;
    RecordSource* source;
    Bytes bytes;
  };
  struct Chunk {
    std::unique_ptr<uint8_t[]> memory;  // NOLINT(modernize-avoid-c-arrays)
    Nanoseconds latest = 0;             // Of the records in it.
  };

  Nanoseconds time_ = 0;
  bool is_cut_short_ = false;
  size_t bytes_ = 0;
  std::vector<Record> records_;
  std::vector<RecordSource*> interleaved_;
  std::vector<Chunk> chunks_;  // Those whose last record is in this batch.
};

// Merges the records of several rings by time. The draining thread owns it.
class RecordQueue {
 public:
  // Keeps the parts, joined, at an address that is aligned for 64-bit words.
  void Push(RecordSource& source, Nanoseconds time, std::initializer_list<Bytes> parts);
  // Lets `push` queue the records of a ring, until `quota` bytes of them wait. The rest stay in the
  // ring, so that the kernel counts what is dropped, and hold back the later records of all others.
  template <typename Ring>
  void DrainRing(Ring& ring, size_t quota, absl::FunctionRef<void(Bytes)> push) {
    Share& share = shares_[&ring];
    if (share.latest <= taken_until_) share.bytes = 0;
    if (share.bytes < quota) {
      ring.Drain([&](Bytes record) {
        const size_t before = records_.size();
        push(record);
        if (records_.size() == before) return true;
        share.latest = std::max(share.latest, records_.back().time);
        return (share.bytes += records_.back().bytes.size()) < quota;
      });
    }
    if (share.bytes >= quota) horizon_ = std::min(horizon_, share.latest);
  }
  // For a source whose records are not copied into the queue. The next batch calls its DeliverUpTo
  // before each other record, and at its end.
  void Interleave(RecordSource& source) {
    if (std::ranges::count(interleaved_, &source) == 0) interleaved_.push_back(&source);
  }
  // Says that a record has come which woke the recorder, or would have if it had been listening.
  void NoteWaking() { has_waking_ = true; }
  bool has_waking() const { return has_waking_; }  // Since the last batch.
  // Whether so much has come since the last batch that the next should not be put off.
  bool IsPressing() const { return pushed_bytes_ >= kPressingBytes || horizon_ != kEndOfTime; }
  // All rings must have been drained since `time`.
  RecordBatch TakeUpTo(Nanoseconds time);

 private:
  static constexpr size_t kPressingBytes = 256 << 10;

  struct Share {
    Nanoseconds latest = 0;
    size_t bytes = 0;
  };

  absl::flat_hash_map<const void*, Share> shares_;  // By ring.
  Nanoseconds horizon_ = kEndOfTime;
  Nanoseconds taken_until_ = 0;
  size_t pushed_bytes_ = 0;
  bool has_waking_ = false;
  size_t sorted_ = 0;  // How many records the last round left.
  std::vector<RecordSource*> interleaved_;
  std::vector<RecordBatch::Record> records_;
  std::vector<RecordBatch::Chunk> chunks_;
  std::span<uint8_t> free_;  // The rest of the last chunk.
};

}  // namespace cairn
