#include "profile/chunk.h"

#include <zlib.h>
#include <zstd.h>

#include <cstddef>
#include <memory>

#include "base/error.h"

namespace cairn {
namespace {

constexpr int kCompressionLevel = 3;
// Events are most of the work, and their times are noise that a higher level cannot shrink.
constexpr int kEventCompressionLevel = 1;

uint32_t Checksum(const ChunkHeader& header, Bytes stored) {
  const uLong crc =
      crc32_z(0, reinterpret_cast<const Bytef*>(&header), offsetof(ChunkHeader, checksum));
  return crc32_z(crc, stored.data(), stored.size());
}

}  // namespace

void AppendChunk(ChunkKind kind, uint32_t table, uint32_t rows, Bytes raw, ByteWriter& out) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> kContext(
      ZSTD_createCCtx(), &ZSTD_freeCCtx);
  std::vector<uint8_t> stored(ZSTD_compressBound(raw.size()));
  const size_t size =
      ZSTD_compressCCtx(kContext.get(), stored.data(), stored.size(), raw.data(), raw.size(),
                        kind == ChunkKind::kEvents ? kEventCompressionLevel : kCompressionLevel);
  if (ZSTD_isError(size) != 0) Fail("cannot compress: {}", ZSTD_getErrorName(size));
  stored.resize(size);
  ChunkHeader header{kind, table, rows, static_cast<uint32_t>(raw.size()),
                     static_cast<uint32_t>(size)};
  header.checksum = Checksum(header, stored);
  out.Write(header).Append(stored);
}

std::optional<Chunk> ReadChunk(ByteReader& reader) {
  if (reader.remaining() < sizeof(ChunkHeader)) return std::nullopt;
  const auto header = reader.Read<ChunkHeader>();
  if (reader.remaining() < header.stored_bytes) return std::nullopt;
  const Bytes stored = reader.Take(header.stored_bytes);
  if (Checksum(header, stored) != header.checksum) return std::nullopt;
  return Chunk{header, stored};
}

std::vector<uint8_t> Chunk::Decompress() const {
  if (header.raw_bytes > kMaxChunkBytes || header.rows > kMaxChunkRows) {
    Fail("a chunk is over the limit of {} bytes or {} rows", kMaxChunkBytes, kMaxChunkRows);
  }
  std::vector<uint8_t> raw(header.raw_bytes);
  if (ZSTD_decompress(raw.data(), raw.size(), stored.data(), stored.size()) != raw.size()) {
    Fail("a chunk does not decompress");
  }
  return raw;
}

}  // namespace cairn
