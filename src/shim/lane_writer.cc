#include "shim/lane_writer.h"

#include <algorithm>

#include "shim/process.h"
#include "shim/system.h"

namespace cairn::heap {
namespace {

// The index of the flag that it set, or `count`.
uint32_t TakeFirstFree(std::atomic<uint8_t>* taken, uint32_t count) {
  uint32_t index = 0;
  while (index < count && (taken[index] != 0 || taken[index].exchange(1) != 0)) ++index;
  return index;
}

void RingBell() {
  if (!SetAndWake(g_session->bell, 1)) g_session->is_bell_mute = 1;
}

}  // namespace

uint32_t LaneWriter::Claim() {
  const uint32_t index = TakeFirstFree(g_session->lane_taken, kMaxLanes);
  uint32_t used = g_session->lanes_used;
  while (index < kMaxLanes && used <= index &&
         !g_session->lanes_used.compare_exchange_weak(used, index + 1)) {
  }
  return index;
}

bool LaneWriter::Open(uint32_t index) {
  lane_ = &g_session->lanes[index];
  ring_ = SharedBytesAt(SmallRingOffset(index));
  ring_bytes_ = kSmallRingBytes;
  written_ = limit_ = 0;
  return ring_ != nullptr;
}

bool LaneWriter::AwaitRead(uint64_t position) {
  constexpr timespec kRecorderCheck = {0, 50'000'000};
  while (lane_->read < position) {
    if (!HasRecorder(*g_session)) return false;
    lane_->waiting = 1;
    RingBell();
    if (lane_->read < position) WaitWhile(lane_->waiting, 1, &kRecorderCheck);
  }
  return true;
}

void LaneWriter::TryLargeRing() {
  const uint32_t index = TakeFirstFree(g_session->large_ring_taken, kLargeRings);
  if (index == kLargeRings) return;
  uint8_t* ring = SharedBytesAt(LargeRingOffset(index));
  if (ring == nullptr || !AwaitRecorder()) {
    g_session->large_ring_taken[index] = 0;
    return;
  }
  lane_->large_ring = index + 1;
  ring_ = ring;
  ring_bytes_ = kLargeRingBytes;
}

bool LaneWriter::MakeRoom(size_t bytes) {
  Publish();
  if (ring_bytes_ == kSmallRingBytes && written_ >= kSmallRingBytes) TryLargeRing();
  if (written_ > 0) RingBell();
  const uint64_t offset = written_ & (ring_bytes_ - 1);
  const uint64_t start = offset + bytes > ring_bytes_ ? written_ + ring_bytes_ - offset : written_;
  const uint64_t limit =
      std::min(start + ring_bytes_ / kStepsInRing, (start | (ring_bytes_ - 1)) + 1);
  if (limit > ring_bytes_ && !AwaitRead(limit - ring_bytes_)) return false;
  if (start != written_) reinterpret_cast<Record*>(ring_ + offset)->type = RecordType::kWrap;
  written_ = start;
  limit_ = limit;
  return true;
}

}  // namespace cairn::heap
