#include "agent/quiet_log.h"

namespace cairn {

void QuietLog::Add(const std::string& line, Nanoseconds now) {
  constexpr Nanoseconds kPeriod = 600 * kSecond;
  constexpr size_t kMostLines = 60;
  const std::lock_guard lock(mutex_);
  if (now >= period_end_) {
    period_end_ = now + kPeriod;
    written_.clear();
  }
  if (written_.size() == kMostLines || !written_.insert(line).second) return;
  write_(line);
  if (written_.size() == kMostLines) write_("further lines are left out for some minutes");
}

}  // namespace cairn
