#include "capture/sites/stretch.h"

#include "profile/spans.h"

namespace cairn {

EventKind Stretch::KindOf(std::string name, std::vector<Field> own_fields) {
  own_fields.push_back({std::string(spans::kDurationField), FieldType::kDuration});
  own_fields.push_back({std::string(kOpenField), FieldType::kNumber});
  return {std::move(name), std::move(own_fields)};
}

std::vector<int64_t> InternValues(std::span<const FieldValue> values, ProfileBuilder& builder) {
  std::vector<int64_t> ids;
  ids.reserve(values.size() + 2);
  for (const FieldValue& value : values) {
    const auto* text = std::get_if<std::string>(&value);
    ids.push_back(text != nullptr ? builder.String(*text) : std::get<int64_t>(value));
  }
  return ids;
}

void Stretch::Add(ProfileBuilder& builder, Nanoseconds end, bool is_open) const {
  if (start.is_left_out) return;
  std::vector<int64_t> all = InternValues(values, builder);
  all.push_back(static_cast<int64_t>(end - std::min(end, start.time)));
  all.push_back(is_open ? 1 : 0);
  AddKeyedEvent(builder, kind, start, all);
}

}  // namespace cairn
