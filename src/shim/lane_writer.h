#pragma once

#include "shim/system.h"

namespace cairn::heap {

// One thread's end of its lane. When the ring is full it waits, for as long as the recorder lives.
class LaneWriter {
 public:
  // Takes a free lane, and returns its index; kMaxLanes if there is none.
  static uint32_t Claim();
  // False if the ring cannot be mapped.
  bool Open(uint32_t index);

  // Room for a record and the words after it. Once the recorder is gone, what is written is
  // dropped.
  Record* Reserve(uint32_t words) {
    const size_t bytes = sizeof(Record) + words * sizeof(uint64_t);
    if (written_ + bytes > limit_) [[unlikely]] {
      if (!MakeRoom(bytes)) return &discarded_.record;
    }
    auto* record = reinterpret_cast<Record*>(ring_ + (written_ & (ring_bytes_ - 1)));
    written_ += bytes;
    PrefetchToWrite(reinterpret_cast<uint64_t>(record) + kPrefetchBytes);
    return record;
  }
  void Publish() { lane_->written.store(written_, std::memory_order_release); }
  const InterpreterOffer& offer() const { return lane_->offer; }
  // Returns once the recorder has dealt with all that was published.
  bool AwaitRecorder() { return AwaitRead(written_); }

 private:
  bool MakeRoom(size_t bytes);
  void TryLargeRing();
  bool AwaitRead(uint64_t position);

  Lane* lane_;
  uint8_t* ring_;
  uint64_t ring_bytes_;
  uint64_t written_;
  uint64_t limit_;  // Up to here, records need no wrapping, waiting or waking.
  struct {
    Record record;
    uint64_t words[kMaxRecordWords];
  } discarded_;
};

}  // namespace cairn::heap
