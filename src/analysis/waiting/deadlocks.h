#pragma once

#include <vector>

#include "analysis/query/selection.h"
#include "analysis/waiting/switch_rows.h"

namespace cairn {

// Each thread waits for a lock that the next one holds, and the last for one of the first.
struct Deadlock {
  std::vector<SwitchRow> waits;
  Nanoseconds from = 0;  // These are of its first time. Timeouts can break one again and again.
  Nanoseconds to = 0;
  uint64_t count = 1;
};

// Those that lasted 10 ms, in the filter's range and with one of its threads.
std::vector<Deadlock> FindDeadlocks(const Profile& profile, const EventFilter& filter);

}  // namespace cairn
