#include "agent/governor.h"

#include <utility>

namespace cairn {

std::optional<Governor::Change> Governor::Judge(const Reading& now) {
  // A new binary costs much, but only once, and fewer samples would not make that less.
  constexpr int kReadingsInRow = 3;
  if (!last_) last_ = now;
  if (now.time - last_->time < kSecond) return std::nullopt;
  const Reading last = *std::exchange(last_, now);
  const double used = InUnits(now.cpu - last.cpu, now.time - last.time);
  const uint64_t lost = now.lost_samples - last.lost_samples;
  over_ = used > most_cpus_ ? over_ + 1 : 0;
  // Twice the rate costs at most twice as much, so it will not be lowered again at once.
  under_ = used < most_cpus_ / 3 && lost == 0 ? under_ + 1 : 0;
  if ((over_ >= kReadingsInRow || lost > 0) && stride_ < kLongestStride) {
    stride_ *= 2;
  } else if (under_ >= kReadingsInRow && stride_ > 1) {
    stride_ /= 2;
  } else {
    return std::nullopt;
  }
  over_ = under_ = 0;
  return Change{stride_, used, lost};
}

}  // namespace cairn
