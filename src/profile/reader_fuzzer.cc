#include <random>

#include "base/error.h"
#include "profile/file/chunk.h"
#include "profile/file/compression.h"
#include "profile/reader.h"
#include "support/fuzzing.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Checksums would stop nearly every change, so it is made inside one chunk, which is then sealed.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) try {
  using cairn::Bytes;
  constexpr size_t kRoomToGrow = 64;
  std::minstd_rand random(seed);
  if (random() % 16 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const cairn::RecordingFile file(cairn::RecordingFile::InMemory({data, size}));
  const bool is_first_version =
      size > cairn::kFileMagic.size() && data[cairn::kFileMagic.size()] == 1;
  std::vector<cairn::Chunk> chunks;
  uint64_t offset = cairn::kFileHeaderBytes;
  while (const std::optional<cairn::Chunk> chunk = cairn::ReadChunk(file, offset)) {
    offset = chunk->end() + (is_first_version ? 0 : chunk->header.trailing_bytes);
    chunks.push_back(*chunk);
  }
  if (chunks.empty()) return LLVMFuzzerMutate(data, size, max_size);

  cairn::Chunk& chosen = chunks[random() % chunks.size()];
  std::vector<uint8_t> raw = is_first_version ? chosen.Decompressed() : chosen.Content();
  const size_t used = raw.size();
  raw.resize(used + kRoomToGrow);
  raw.resize(LLVMFuzzerMutate(raw.data(), used, raw.size()));
  cairn::ByteWriter out;
  out.Append(Bytes(data, chosen.offset));
  cairn::ChunkHeader header = chosen.header;
  header.raw_bytes = raw.size();
  if (is_first_version || header.is_raw == 0) raw = cairn::Compress(raw, 1);
  cairn::AppendStoredChunk(header, raw, out);
  out.Append(Bytes(data + chosen.end(), data + size));
  if (out.size() > max_size) return size;
  std::ranges::copy(out.bytes(), data);
  return out.size();
} catch (const cairn::Error&) {
  return LLVMFuzzerMutate(data, size, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    cairn::fuzzing::UseEveryPart(cairn::ReadCairnFile({data, size}));
  } catch (const cairn::Error&) {
    return 0;
  }
  return 0;
}
