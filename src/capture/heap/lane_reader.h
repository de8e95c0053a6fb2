#pragma once

#include <span>

#include "capture/heap/shim_session.h"

namespace cairn {

// The recorder's end of one lane. The traced program can write anything there.
class LaneReader {
 public:
  LaneReader(const ShimSession& session, uint32_t index)
      : session_(session), index_(index), lane_(session.shared().lanes[index]) {}

  // Takes note of what has been written. Peek sees nothing later.
  void Refresh();
  // Moves to the next record, if there is one.
  bool Peek() {
    if (read_ >= written_) return false;
    const size_t offset = read_ & (ring_bytes_ - 1);
    if (offset + sizeof record_ > ring_bytes_) return Wrap();
    __builtin_prefetch(ring_ + offset + heap::kPrefetchBytes);
    record_ = *reinterpret_cast<const heap::Record*>(ring_ + offset);
    if (record_.type == heap::RecordType::kWrap) return Wrap();
    words_ = reinterpret_cast<const uint64_t*>(ring_ + offset + sizeof record_);
    return (offset + size() <= ring_bytes_ && read_ + size() <= written_) || Discard();
  }
  const heap::Record& record() const { return record_; }
  std::span<const uint64_t> words() const { return {words_, record_.words}; }
  // The address in a record that is soon to come, if those before it have no words. Otherwise it
  // is any number.
  uint64_t LikelyComingAddress() const {
    constexpr size_t kRecordsAhead = 8;
    const size_t offset = read_ + kRecordsAhead * sizeof record_ + offsetof(heap::Record, address);
    return offset < written_
               ? *reinterpret_cast<const uint64_t*>(ring_ + (offset & (ring_bytes_ - 1)))
               : 0;
  }
  void Pop() {
    read_ += size();
    if (read_ - reported_ >= ring_bytes_ / heap::kStepsInRing) Report();
  }

  // Tells the writer how far this has read.
  void Report();
  void Offer(const heap::InterpreterOffer& offer) { lane_.offer = offer; }
  bool IsAwaited() const { return lane_.waiting != 0; }
  bool empty() const { return read_ >= written_; }
  // How often it has met nonsense, and skipped what was written, since the last call.
  uint32_t TakeDamage() { return std::exchange(damage_, 0); }
  // For another thread to claim. The writer must be gone.
  void Free();

 private:
  size_t size() const { return sizeof record_ + record_.words * sizeof *words_; }
  bool Wrap();
  bool Discard();

  const ShimSession& session_;
  uint32_t index_;
  heap::Lane& lane_;
  uint32_t large_ring_ = 0;
  uint32_t damage_ = 0;
  const uint8_t* ring_ = nullptr;
  size_t ring_bytes_ = 0;
  uint64_t written_ = 0;
  uint64_t read_ = 0;
  uint64_t reported_ = 0;
  heap::Record record_{};
  const uint64_t* words_ = nullptr;
};

}  // namespace cairn
