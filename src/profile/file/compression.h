#pragma once

#include <span>
#include <vector>

#include "base/byte_reader.h"

namespace cairn {

// One zstd frame. Each `piece_bytes` of the input get a code table of their own, which pays where
// the pieces hold different sorts of bytes.
std::vector<uint8_t> Compress(Bytes raw, int level, size_t piece_bytes = SIZE_MAX);

// Returns the part of `room` that was filled. Throws an Error if the frame is damaged or too long.
Bytes Decompress(Bytes frame, std::span<uint8_t> room);

// CRC-32, going on from that of the bytes before.
uint32_t Checksum(Bytes bytes, uint32_t before = 0);

}  // namespace cairn
