#include "ingest/coming_mappings.h"

#include <algorithm>

namespace cairn {

void ComingMappings::Add(const MapRecord& record) {
  const std::lock_guard lock(mutex_);
  events_.push_back({record.time, record.pid, record.range});
  added_.notify_one();
}

void ComingMappings::ForgetUpTo(Nanoseconds time) {
  const std::lock_guard lock(mutex_);
  while (!events_.empty() && events_.front().time <= time) events_.pop_front();
}

bool ComingMappings::Await(uint32_t pid, ProcessRange range, Nanoseconds after, Nanoseconds until) {
  constexpr Nanoseconds kTimeToDrain = 5 * kMillisecond;
  const Nanoseconds deadline = until + kTimeToDrain;
  const auto explains = [&](const Event& event) {
    return event.pid == pid && event.time > after && event.time <= until &&
           event.range.Overlaps(range);
  };
  const std::chrono::nanoseconds patience(deadline - std::min(deadline, Now()));
  std::unique_lock lock(mutex_);
  return added_.wait_for(lock, patience, [&] { return std::ranges::any_of(events_, explains); });
}

}  // namespace cairn
