#pragma once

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
  // All rings must have been drained since `time`.
  void DeliverUpTo(Nanoseconds time);
  // Sources leave records in their rings past this, so that the kernel counts what is dropped.
  bool IsFull() const;

 private:
  struct Entry {
    Nanoseconds time;
    RecordSource* source;
    size_t offset;
    size_t size;
  };

  std::vector<Entry> entries_;
  std::vector<uint8_t> bytes_;
  std::vector<uint8_t> spare_bytes_;
};

}  // namespace cairn
