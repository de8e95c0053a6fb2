#include "base/utf8.h"

#include <bit>
#include <cstdint>

namespace cairn {
namespace {

// Zero unless the text starts with a character in its shortest form.
size_t BytesOfFirstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t size = std::countl_one(lead);
  if (size == 0) return 1;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  uint32_t code = lead & (0x7f >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  const uint32_t least = size == 2 ? 0x80 : (size == 3 ? 0x800 : 0x10000);
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= least && code <= 0x10ffff && !is_surrogate ? size : 0;
}

}  // namespace

std::string ValidUtf8(std::string_view text) {
  std::string valid;
  valid.reserve(text.size());
  while (!text.empty()) {
    const size_t size = BytesOfFirstCharacter(text);
    valid += size != 0 ? text.substr(0, size) : "\xef\xbf\xbd";
    text.remove_prefix(size != 0 ? size : 1);
  }
  return valid;
}

}  // namespace cairn
