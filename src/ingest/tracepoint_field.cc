#include "ingest/tracepoint_field.h"

namespace cairn {

int64_t TracepointField::Number(Bytes payload) const {
  if (size == 0 || size > sizeof(uint64_t) || offset + size > payload.size()) return 0;
  uint64_t bits = 0;
  std::memcpy(&bits, &payload[offset], size);
  const uint32_t unused = 64 - 8 * size;
  return is_signed ? static_cast<int64_t>(bits << unused) >> unused : static_cast<int64_t>(bits);
}

std::string_view TracepointField::Text(Bytes payload) const {
  size_t start = offset;
  size_t length = size;
  if (storage != Storage::kInlineText) {
    const auto location = static_cast<uint32_t>(Number(payload));
    start = (location & UINT16_MAX) + (storage == Storage::kRelativeText ? offset + size : 0);
    length = location >> 16;
  }
  const std::string_view text = AsText(payload).substr(std::min(start, payload.size()), length);
  return text.substr(0, text.find('\0'));
}

bool IsAddressName(std::string_view name) {
  return name.starts_with("addr") || name == "ip" || name == "call_site";
}

void AddForeignField(const TracepointField& field, EventKind& kind) {
  const bool taken =
      field.name == kCountField || field.name == kReleasedField || kind.FindField(field.name);
  FieldType type = field.is_address ? FieldType::kAddress : FieldType::kNumber;
  if (field.name == kBytesField) type = FieldType::kBytes;
  kind.fields.push_back(
      {taken ? "arg_" + field.name : field.name, field.IsText() ? FieldType::kText : type});
}

}  // namespace cairn
