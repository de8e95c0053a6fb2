#include "formats/etl/record.h"

#include "formats/text_input.h"

namespace cairn::etl {

std::string Payload::WideText() {
  ByteReader start = *this;
  std::string ascii;
  bool is_ascii = true;
  while (remaining() >= sizeof(uint16_t)) {
    const auto unit = Read<uint16_t>();
    if (unit == 0) break;
    is_ascii &= unit <= INT8_MAX;
    ascii += static_cast<char>(unit);
  }
  return is_ascii ? ascii : Utf8FromUtf16(start.Take(ascii.size() * sizeof(uint16_t)));
}

}  // namespace cairn::etl
