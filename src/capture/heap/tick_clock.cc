#include "capture/heap/tick_clock.h"

#include "shim/system.h"

namespace cairn {

TickClock::TickClock(bool uses_cycle_counter) : uses_cycle_counter_(uses_cycle_counter) {
  Read();
  first_ = latest_;
}

uint64_t TickClock::Read() {
  if (!uses_cycle_counter_) {
    latest_.time = Now();
    return latest_.ticks = latest_.time + TimeNamespaceOffset();
  }
  // The quickest of a few tries is one that nothing interrupted.
  constexpr int kTries = 3;
  uint64_t quickest = UINT64_MAX;
  for (int i = 0; i < kTries; ++i) {
    const uint64_t before = heap::ReadCycleCounter(true);
    const Nanoseconds time = Now();
    const uint64_t taken = heap::ReadCycleCounter(true) - before;
    if (taken < quickest) latest_ = {before + taken / 2, time};
    quickest = std::min(quickest, taken);
  }
  if (latest_.ticks > first_.ticks) {
    nanoseconds_in_tick_ = static_cast<double>(latest_.time - first_.time) /
                           static_cast<double>(latest_.ticks - first_.ticks);
  }
  return latest_.ticks;
}

}  // namespace cairn
