#include "profile/file/chunk.h"

#include <cstddef>

#include "base/error.h"
#include "profile/file/compression.h"

namespace cairn {
namespace {

uint32_t ChecksumOf(const ChunkHeader& header, Bytes stored) {
  const Bytes fields(reinterpret_cast<const uint8_t*>(&header), offsetof(ChunkHeader, checksum));
  return Checksum(stored, Checksum(fields));
}

}  // namespace

void AppendStoredChunk(ChunkHeader header, Bytes stored, ByteWriter& out) {
  header.stored_bytes = stored.size();
  header.checksum = ChecksumOf(header, stored);
  out.Write(header).Append(stored);
}

void AppendRawChunk(ChunkKind kind, Bytes content, ByteWriter& out, uint32_t trailing_bytes) {
  AppendStoredChunk({kind, 1, trailing_bytes, static_cast<uint32_t>(content.size())}, content, out);
}

void AppendChunk(ChunkKind kind, Bytes content, ByteWriter& out) {
  constexpr int kLevel = 3;
  const std::vector<uint8_t> frame = Compress(content, kLevel);
  if (frame.size() >= content.size()) return AppendRawChunk(kind, content, out);
  AppendStoredChunk({.kind = kind, .raw_bytes = static_cast<uint32_t>(content.size())}, frame, out);
}

std::optional<Chunk> ReadChunk(const RecordingFile& file, uint64_t offset) {
  Chunk chunk{.offset = offset};
  const Bytes start = file.Read(offset, sizeof chunk.header, chunk.stored);
  if (start.size() < sizeof chunk.header) return std::nullopt;
  chunk.header = ByteReader(start, "a chunk").Read<ChunkHeader>();
  const uint32_t size = chunk.header.stored_bytes;
  if (size > kMaxChunkBytes || offset + sizeof chunk.header + size > file.size()) {
    return std::nullopt;
  }
  chunk.stored.resize(file.Read(offset + sizeof chunk.header, size, chunk.stored).size());
  if (ChecksumOf(chunk.header, chunk.stored) != chunk.header.checksum) return std::nullopt;
  return chunk;
}

std::vector<uint8_t> Chunk::Decompressed() const {
  if (header.raw_bytes > kMaxChunkBytes) {
    Fail("a chunk is over the limit of {} bytes", kMaxChunkBytes);
  }
  std::vector<uint8_t> raw(header.raw_bytes);
  if (Decompress(stored, raw).size() != raw.size()) Fail("a chunk does not decompress");
  return raw;
}

}  // namespace cairn
