#include <random>

#include "base/error.h"
#include "profile/chunk.h"
#include "profile/reader.h"
#include "support/fuzzing.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Checksums would stop nearly every change, so it is made inside one chunk, which is then sealed.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) try {
  using cairn::Bytes;
  constexpr size_t kHeaderBytes = cairn::kFileMagic.size() + sizeof cairn::kFileVersion;
  constexpr size_t kRoomToGrow = 64;
  std::minstd_rand random(seed);
  if (size <= kHeaderBytes || random() % 16 == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::vector<cairn::Chunk> chunks;
  cairn::ByteReader in(Bytes(data, size).subspan(kHeaderBytes), "the input");
  while (const std::optional<cairn::Chunk> chunk = cairn::ReadChunk(in)) chunks.push_back(*chunk);
  if (chunks.empty()) return LLVMFuzzerMutate(data, size, max_size);

  const cairn::Chunk& chosen = chunks[random() % chunks.size()];
  std::vector<uint8_t> raw = chosen.Decompress();
  const size_t used = raw.size();
  raw.resize(used + kRoomToGrow);
  raw.resize(LLVMFuzzerMutate(raw.data(), used, raw.size()));
  cairn::ChunkHeader header = chosen.header;
  if (random() % 4 == 0) (random() % 2 == 0 ? header.rows : header.table) += random() % 5 - 2;
  cairn::ByteWriter out;
  out.Append(Bytes(data, chosen.stored.data() - sizeof header));
  cairn::AppendChunk(header.kind, header.table, header.rows, raw, out);
  out.Append(Bytes(chosen.stored.data() + chosen.stored.size(), data + size));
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
