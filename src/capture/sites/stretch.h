#pragma once

#include "capture/sites/firing.h"

namespace cairn {

// A call, a span or a tag that has begun.
struct Stretch {
  // The kind's fields are these values, and then the duration and kOpenField.
  static EventKind KindOf(std::string name, std::vector<Field> own_fields);

  // It was seen to end at this time.
  void Complete(ProfileBuilder& builder, Nanoseconds end) const { Add(builder, end, false); }
  // It was not, and would have been if it had ended before `now`.
  void CutOff(ProfileBuilder& builder, Nanoseconds now) const {
    Add(builder, doubted_since.value_or(now), true);
  }
  // It has ended at an unknown time.
  void Abandon(ProfileBuilder& builder) const { CutOff(builder, start.time); }
  // From this time on, it may end unseen.
  void Doubt(Nanoseconds time) { doubted_since = doubted_since.value_or(time); }

  KindId kind = 0;
  KeyedEvent start;
  std::vector<FieldValue> values;
  std::optional<Nanoseconds> doubted_since;

 private:
  void Add(ProfileBuilder& builder, Nanoseconds end, bool is_open) const;
};

std::vector<int64_t> InternValues(std::span<const FieldValue> values, ProfileBuilder& builder);

// A process can have so many stretches open of each of its calls, pairs and spans. More count as
// lost.
inline constexpr size_t kMostOpenStretches = 1 << 18;

}  // namespace cairn
