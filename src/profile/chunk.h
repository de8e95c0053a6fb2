#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "base/byte_writer.h"

// The framing of a .cairn file. docs/file-format.md describes it.
namespace cairn {

inline constexpr std::string_view kFileMagic{
    "\x89"
    "CAIRN\r\n",
    8};
inline constexpr uint32_t kFileVersion = 1;

constexpr uint32_t FourLetters(std::string_view letters) {
  return letters[0] | letters[1] << 8 | letters[2] << 16 | letters[3] << 24;
}

enum class ChunkKind : uint32_t {
  kStrings = FourLetters("STRS"),
  kModules = FourLetters("MODS"),
  kFrames = FourLetters("FRMS"),
  kStacks = FourLetters("STKS"),
  kProcesses = FourLetters("PROC"),
  kThreads = FourLetters("THRD"),
  kKinds = FourLetters("KIND"),
  kEvents = FourLetters("EVTS"),
  kLosses = FourLetters("LOST"),
  kFacts = FourLetters("FACT"),
  kFunctions = FourLetters("FUNS"),
  kLines = FourLetters("LINS"),
  kAdvice = FourLetters("ADVC"),
  kEnd = FourLetters("END."),
};

// The limits on one chunk. Writers split their tables to stay far below them.
inline constexpr uint32_t kMaxChunkBytes = 256 << 20;
inline constexpr uint32_t kMaxChunkRows = 1 << 20;

struct ChunkHeader {
  ChunkKind kind;
  uint32_t table = 0;  // For events, their KindId.
  uint32_t rows = 0;
  uint32_t raw_bytes = 0;
  uint32_t stored_bytes = 0;
  uint32_t checksum = 0;  // CRC-32 of the fields above and of the stored bytes.
};

struct Chunk {
  ChunkHeader header;
  Bytes stored;

  // Throws an Error if the bytes do not decompress.
  std::vector<uint8_t> Decompress() const;
};

void AppendChunk(ChunkKind kind, uint32_t table, uint32_t rows, Bytes raw, ByteWriter& out);
// Absent if the next chunk is incomplete or fails its checksum.
std::optional<Chunk> ReadChunk(ByteReader& reader);

}  // namespace cairn
