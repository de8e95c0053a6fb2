#include "capture/sites/firing.h"

#include <cstring>

#include "capture/bpf/protocol.h"
#include "capture/sites/probed_binary.h"
#include "capture/sites/site_probes.h"

namespace cairn {
namespace {

constexpr std::string_view kUnreadText = "[unread]";

// BPF cannot read a page that the process has never touched. But a constant is in the file too.
std::optional<std::string_view> ConstantText(const Site& site, ModuleAddress address,
                                             std::optional<uint64_t> length) {
  const ElfImage& image = *site.binary->image;
  const Segment* segment = image.SegmentAt(address);
  if (segment == nullptr || segment->writable) return std::nullopt;
  const std::string_view rest = AsText(image.BytesAt(address));
  return rest.substr(0, length ? *length : rest.substr(0, CAIRN_MAX_PAYLOAD_BYTES).find('\0'));
}

}  // namespace

int64_t NumberOf(uint64_t bits, ValueType type) {
  // An int fills only half of its register. A small negative one is far more common than a long of
  // nearly 2^32.
  constexpr uint64_t kLeastErrorCode = UINT32_MAX - 4094;
  if (type.bytes == 0) type.bytes = bits >= kLeastErrorCode && bits <= UINT32_MAX ? 4 : 8;
  const int unused = 64 - 8 * type.bytes;
  return type.is_signed ? static_cast<int64_t>(bits << unused) >> unused
                        : static_cast<int64_t>(bits << unused >> unused);
}

SiteFiring::SiteFiring(const RawEvent& raw) : cairn_site_firing{}, event(raw) {
  std::memcpy(static_cast<cairn_site_firing*>(this), raw.payload.data(),
              std::min(sizeof(cairn_site_firing), raw.payload.size()));
  return_address &= HostArchitecture().address_mask;
}

std::vector<FieldValue> SiteFiring::Arguments(const Site& at) const {
  std::vector<FieldValue> arguments;
  if (at.values.empty()) return arguments;
  ByteReader texts(event.payload, "a probe's texts");
  texts.Seek(sizeof(cairn_site_firing));
  const size_t most_bytes = TextRoomAt(at) - 1;
  for (size_t i = 0; i < at.values.size(); ++i) {
    const SiteValue& value = at.values[i];
    std::optional<std::string_view> text = AsText(texts.Take(text_bytes[i]));
    if (!value.is_field) continue;
    const bool is_read = value.is_known && (unread_values >> i & 1) == 0;
    if (value.type.field != FieldType::kText) {
      const int64_t none = value.type.field == FieldType::kNumber ? kNoNumber : 0;
      arguments.emplace_back(is_read ? NumberOf(values[i], value.type) : none);
      continue;
    }
    if ((unread_texts >> i & 1) != 0) {
      const bool has_length = value.place.text == CAIRN_TEXT_OF_LENGTH;
      text = ConstantText(at, at.address + (values[i] - pc),
                          has_length ? std::optional<uint64_t>(values[i + 1]) : std::nullopt);
    }
    if (!is_read || !text) text = kUnreadText;
    arguments.emplace_back(std::string(text->substr(0, most_bytes)) +
                           (text->size() >= most_bytes ? "…" : ""));
  }
  return arguments;
}

}  // namespace cairn
