#include "formats/input.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "profile/facts.h"

namespace cairn {

void Input::Release() const {
  if (file_backed) madvise(const_cast<uint8_t*>(bytes.data()), bytes.size(), MADV_DONTNEED);
}

KindId FindOrAddKind(ProfileBuilder& builder, EventKind kind) {
  const std::vector<EventSet>& sets = builder.profile().events;
  const auto found = std::ranges::find(sets, kind, &EventSet::kind);
  return found != sets.end() ? found - sets.begin() : builder.AddKind(std::move(kind));
}

void NoteDate(ProfileBuilder& builder, Nanoseconds since_epoch) {
  constexpr Nanoseconds kYear2000 = 946'684'800 * kSecond;
  constexpr Nanoseconds kYear2100 = 4'102'444'800 * kSecond;
  if (since_epoch < kYear2000 || since_epoch >= kYear2100) return;
  builder.SetFact(facts::kStarted, std::to_string(since_epoch));
}

void WarnCutShort(ProfileBuilder& builder, uint64_t offset) {
  builder.Warn(fmt::format("the file is cut short at offset {}; this is what it holds", offset));
}

void WarnSkipped(ProfileBuilder& builder, uint64_t count, std::string_view noun) {
  if (count != 0) builder.Warn(fmt::format("skipped {}", Counted(count, noun)));
}

int64_t RoundedValue(double value) {
  constexpr double kLargest = 0x1p62;
  return std::isnan(value) ? 0 : std::llround(std::clamp(value, -kLargest, kLargest));
}

}  // namespace cairn
