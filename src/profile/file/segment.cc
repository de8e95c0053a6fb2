#include "profile/file/segment.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "profile/file/file_block.h"
#include "profile/file/tables.h"

namespace cairn {
namespace {

// A file may expand to this many times its size, plus the allowance. Real ones stay under 100.
constexpr uint64_t kMaxExpansion = 2000;
constexpr uint64_t kExpansionAllowance = 64 << 20;

struct SealedSegment {
  uint64_t offset = 0;
  SegmentEnd end;
};

std::optional<SegmentEnd> EndOf(const std::optional<Chunk>& chunk) {
  if (!chunk || chunk->header.kind != ChunkKind::kEnd || chunk->header.is_raw == 0 ||
      chunk->stored.size() != sizeof(SegmentEnd)) {
    return std::nullopt;
  }
  return ByteReader(chunk->stored, "a segment's end").Read<SegmentEnd>();
}

// Goes from the file's end to its start, a segment at a time. Empty unless all of them are sealed.
std::vector<SealedSegment> FindSealedSegments(const RecordingFile& file) {
  std::vector<SealedSegment> segments;
  for (uint64_t offset = file.size(); offset > 0;) {
    const std::optional<SegmentEnd> end =
        offset > kEndChunkBytes ? EndOf(ReadChunk(file, offset - kEndChunkBytes)) : std::nullopt;
    if (!end || end->segment_bytes <= kEndChunkBytes || end->segment_bytes > offset) return {};
    segments.push_back({offset -= end->segment_bytes, *end});
  }
  std::ranges::reverse(segments);
  return segments;
}

// Reads one segment, in either of two ways.
class SegmentReader {
 public:
  SegmentReader(const std::shared_ptr<const RecordingFile>& file, uint64_t offset,
                ExpansionLimit& limit)
      : file_(file), start_(offset), offset_(offset), limit_(limit) {}

  // Goes through every chunk, and checks every byte. It stops at the segment's end, which it
  // returns, or else before the first chunk that is not intact.
  std::optional<SegmentEnd> Walk() {
    if (!ReadStart()) return std::nullopt;
    while (const std::optional<Chunk> chunk = ReadChunk(*file_, offset_)) {
      bool intact = chunk->end() + chunk->header.trailing_bytes <= file_->size();
      if (intact && chunk->header.kind == ChunkKind::kTables) ReadTables(*chunk);
      if (intact && chunk->header.kind == ChunkKind::kBlock) intact = ReadBlock(*chunk);
      if (!intact) break;
      offset_ = chunk->end() + chunk->header.trailing_bytes;
      if (const std::optional<SegmentEnd> end = EndOf(chunk)) return end;
    }
    return std::nullopt;
  }

  // Reads the index and the tables, and none of the events. False if any of those is damaged.
  bool FollowIndex(const SegmentEnd& end) {
    std::vector<Chunk> pieces;
    for (uint64_t offset = end.index_offset, later = end.segment_bytes; offset != 0;) {
      std::optional<Chunk> chunk =
          offset < later ? ReadChunk(*file_, start_ + offset) : std::nullopt;
      if (!chunk || chunk->header.kind != ChunkKind::kIndex) return false;
      limit_.Count(chunk->header.raw_bytes);
      ReadChunkAt(chunk->offset, [&] {
        later = std::exchange(offset, ByteReader(chunk->Content(), "an index").Uleb());
      });
      pieces.push_back(std::move(*chunk));
    }
    if (pieces.empty() || !ReadStart()) return false;
    return std::ranges::all_of(std::views::reverse(pieces),
                               [&](const Chunk& piece) { return ReadIndex(piece); });
  }

  uint64_t offset() const { return offset_; }
  // Whether there was enough of it to tell which segment it is.
  bool started() const { return offset_ != start_; }
  Segment Finish() && { return std::move(segment_); }

 private:
  bool ReadStart() {
    std::vector<uint8_t> buffer;
    ByteWriter header;
    header.Append(AsBytes(kFileMagic)).Write(kFileVersion);
    if (!std::ranges::equal(file_->Read(start_, header.size(), buffer), header.bytes())) {
      return false;
    }
    const std::optional<Chunk> chunk = ReadChunk(*file_, start_ + header.size());
    if (!chunk || chunk->header.kind != ChunkKind::kSegment) return false;
    limit_.Count(chunk->header.raw_bytes);
    ReadChunkAt(chunk->offset, [&] {
      segment_.start = ByteReader(chunk->Content(), "a segment's start").Read<SegmentStart>();
    });
    offset_ = chunk->end();
    return true;
  }

  void ReadTables(const Chunk& chunk) {
    limit_.Count(chunk.header.raw_bytes);
    ReadChunkAt(chunk.offset, [&] { tables_.ReadSections(chunk.Content()); });
  }

  bool AddBlock(ByteReader& in, uint64_t chunk_offset, uint64_t columns_offset, bool check) {
    BlockDirectory directory;
    ReadChunkAt(chunk_offset, [&] { directory = BlockDirectory::Read(in, segment_.profile); });
    limit_.Count(directory.rows * directory.columns.size());
    EventSet& events = segment_.profile.events[directory.kind];
    auto block = std::make_shared<const FileBlock>(file_, columns_offset, std::move(directory));
    if (check && !block->IsIntact()) return false;
    events.blocks.push_back({std::move(block)});
    return true;
  }

  bool ReadBlock(const Chunk& chunk) {
    ByteReader in(chunk.stored, "a block");
    return AddBlock(in, chunk.offset, chunk.end(), /*check=*/true);
  }

  bool ReadIndex(const Chunk& index) {
    const std::vector<uint8_t> content = index.Content();
    ByteReader in(content, "the recording's index");
    in.Uleb();
    for (uint64_t offset = start_; !in.done();) {
      const uint64_t entry = in.Uleb();
      offset += entry / 2;
      if (entry % 2 == 1) {
        AddBlock(in, index.offset, offset, /*check=*/false);
        continue;
      }
      const std::optional<Chunk> chunk = ReadChunk(*file_, offset);
      if (!chunk || chunk->header.kind != ChunkKind::kTables) return false;
      ReadTables(*chunk);
    }
    return true;
  }

  const std::shared_ptr<const RecordingFile>& file_;
  uint64_t start_;
  uint64_t offset_;
  ExpansionLimit& limit_;
  Segment segment_;
  TableReader tables_{segment_.profile, kFileVersion};
};

}  // namespace

ExpansionLimit::ExpansionLimit(uint64_t file_bytes)
    : left_(file_bytes * kMaxExpansion + kExpansionAllowance) {}

void ExpansionLimit::Count(uint64_t more) {
  if (more > left_) {
    Fail("the recording claims to expand past the limit of {} times its size", kMaxExpansion);
  }
  left_ -= more;
}

void ReadChunkAt(uint64_t offset, absl::FunctionRef<void()> read) {
  try {
    read();
  } catch (const Error& error) {
    Fail("the recording is corrupt near byte {}: {}", offset, error.what());
  }
}

std::optional<uint64_t> ReadVersion2(const std::shared_ptr<const RecordingFile>& file,
                                     uint64_t checked_bytes,
                                     absl::FunctionRef<void(Segment)> take) {
  ExpansionLimit limit(file->size());
  uint64_t offset = 0;
  bool complete = false;
  if (file->size() > checked_bytes) {
    for (const auto& [start, end] : FindSealedSegments(*file)) {
      SegmentReader reader(file, start, limit);
      if (!reader.FollowIndex(end)) break;
      take(std::move(reader).Finish());
      offset = start + end.segment_bytes;
      complete = end.is_last != 0;
    }
  }
  while (offset < file->size()) {
    SegmentReader reader(file, offset, limit);
    const std::optional<SegmentEnd> end = reader.Walk();
    offset = reader.offset();
    if (reader.started()) take(std::move(reader).Finish());
    if (!end) return offset;
    complete = end->is_last != 0;
  }
  return complete ? std::nullopt : std::optional(offset);
}

}  // namespace cairn
