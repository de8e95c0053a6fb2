#pragma once

#include <vector>

#include "base/byte_reader.h"

namespace cairn::etl {

// The algorithms of Microsoft's MS-XCA, by the numbers that Windows gives them.
enum class Compression : uint16_t { kLznt1 = 2, kXpress = 3, kXpressHuffman = 4 };

// Throws an Error unless `packed` gives `size` bytes.
std::vector<uint8_t> Decompress(Compression algorithm, Bytes packed, size_t size);

}  // namespace cairn::etl
