#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <functional>
#include <vector>

#include "base/byte_reader.h"
#include "base/clock.h"

namespace cairn {

class RecordQueue;

// Something that the kernel fills with records while a recording runs.
class RecordSource {
 public:
  virtual ~RecordSource() = default;

  // One of these becomes readable when Drain should be called soon.
  virtual std::vector<int> Descriptors() const = 0;
  virtual void Start() {}
  virtual void Stop() {}
  // Moves the waiting records to the queue, which hands them back to Deliver in time order.
  virtual void Drain(RecordQueue& queue) = 0;
  virtual void Deliver(Bytes record) = 0;
};

// Merges the records of several rings by time.
class RecordQueue {
 public:
  // Keeps the parts, joined, at an address that is aligned for 64-bit words.
  void Push(RecordSource& source, Nanoseconds time, std::initializer_list<Bytes> parts);
  // Lets `push` queue the records of a ring, until `quota` bytes of them wait. The rest stay in the
  // ring, so that the kernel counts what is dropped, and hold back the later records of all others.
  template <typename Ring>
  void DrainRing(Ring& ring, size_t quota, absl::FunctionRef<void(Bytes)> push) {
    Share& share = shares_[&ring];
    if (share.latest <= delivered_) share.bytes = 0;
    if (share.bytes < quota) {
      ring.Drain([&](Bytes record) {
        const size_t before = bytes_.size();
        push(record);
        if (bytes_.size() == before) return true;
        share.latest = std::max(share.latest, entries_.back().time);
        return (share.bytes += bytes_.size() - before) < quota;
      });
    }
    if (share.bytes >= quota) horizon_ = std::min(horizon_, share.latest);
  }
  // For a source that keeps its own records: `catch_up` is to deliver those up to the given time.
  void Interleave(std::function<void(Nanoseconds)> catch_up) { catch_up_ = std::move(catch_up); }
  // All rings must have been drained since `time`. Returns whether one of them has more.
  bool DeliverUpTo(Nanoseconds time);
  // A source that has no quota leaves its records in their ring past this.
  bool IsFull() const;

 private:
  struct Entry {
    Nanoseconds time;
    RecordSource* source;
    size_t offset;
    size_t size;
  };

  struct Share {
    Nanoseconds latest = 0;
    size_t bytes = 0;
  };

  void Compact();

  absl::flat_hash_map<const void*, Share> shares_;  // By ring.
  Nanoseconds horizon_ = kEndOfTime;
  Nanoseconds delivered_ = 0;
  size_t sorted_ = 0;  // How many entries the last round left.
  std::function<void(Nanoseconds)> catch_up_;
  std::vector<Entry> entries_;
  std::vector<uint8_t> bytes_;
};

}  // namespace cairn
