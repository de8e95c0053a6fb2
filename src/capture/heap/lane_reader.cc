#include "capture/heap/lane_reader.h"

#include "shim/system.h"

namespace cairn {

void LaneReader::Refresh() {
  written_ = lane_.written.load(std::memory_order_acquire);
  large_ring_ = std::min(lane_.large_ring.load(), heap::kLargeRings);
  ring_ = session_.BytesAt(large_ring_ != 0 ? heap::LargeRingOffset(large_ring_ - 1)
                                            : heap::SmallRingOffset(index_));
  ring_bytes_ = large_ring_ != 0 ? heap::kLargeRingBytes : heap::kSmallRingBytes;
  if (written_ - read_ > ring_bytes_ || written_ % sizeof(uint64_t) != 0) Discard();
}

bool LaneReader::Wrap() {
  const uint64_t start = (read_ | (ring_bytes_ - 1)) + 1;
  if (start > written_ || start == 0) return Discard();
  read_ = start;
  return Peek();
}

bool LaneReader::Discard() {
  ++damage_;
  read_ = written_ = written_ & -sizeof(uint64_t);
  return false;
}

void LaneReader::Report() {
  if (reported_ == read_) return;
  lane_.read = reported_ = read_;
  heap::SetAndWake(lane_.waiting, 0);
}

void LaneReader::Free() {
  heap::Session& shared = session_.shared();
  lane_.written = lane_.read = written_ = read_ = reported_ = 0;
  lane_.waiting = lane_.large_ring = 0;
  if (large_ring_ != 0) shared.large_ring_taken[large_ring_ - 1] = 0;
  shared.lane_taken[index_] = 0;
}

}  // namespace cairn
