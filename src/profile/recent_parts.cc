#include "profile/recent_parts.h"

#include <algorithm>

namespace cairn {

void RecentParts::BeginPart(About about) { parts_.push_back({std::move(about), next_part_++}); }

void RecentParts::Add(Bytes bytes) {
  ByteReader in(bytes, "a part of the recording");
  if (AsText(bytes).starts_with(kFileMagic)) in.Take(kFileHeaderBytes);
  while (!in.done()) {
    const auto header = ByteReader(in).Read<ChunkHeader>();
    const Bytes chunk = in.Take(sizeof header + header.stored_bytes + header.trailing_bytes);
    if (header.kind == ChunkKind::kSegment) {
      segments_.push_back(
          {ByteReader(chunk.subspan(sizeof header), "a segment's start").Read<SegmentStart>()});
    } else if (header.kind == ChunkKind::kTables || header.kind == ChunkKind::kBlock) {
      (header.kind == ChunkKind::kBlock ? parts_.back().blocks : segments_.back().chunks)
          .Append(chunk);
      bytes_ += chunk.size();
    }
  }
  parts_.back().segment = segments_.back().start.number;
  while (bytes_ > most_bytes_ && parts_.size() > 1) ForgetOldest();
}

void RecentParts::ForgetOldest() {
  bytes_ -= parts_.front().blocks.size();
  forgotten_ = std::move(parts_.front().about);
  parts_.pop_front();
  // A release names its allocation by number, and those that are left must keep theirs.
  segments_.front().start.allocations_before += forgotten_.allocations;
  for (; segments_.front().start.number < parts_.front().segment; segments_.pop_front())
    bytes_ -= segments_.front().chunks.size();
}

void RecentParts::ForgetBefore(Nanoseconds time) {
  while (parts_.size() > 1 && parts_.front().about.time < time) ForgetOldest();
}

void RecentParts::ForgetEventsOf(uint64_t part) {
  const auto found = std::ranges::find(parts_, part, &Part::number);
  if (found != parts_.end()) bytes_ -= std::exchange(found->blocks, {}).size();
}

FileDescriptor RecentParts::FileUpTo(uint64_t last_part) const {
  FileDescriptor file = RecordingFile::InMemory({});
  for (const auto& [start, tables] : segments_) {
    ByteWriter head;
    head.Append(AsBytes(kFileMagic)).Write(kFileVersion);
    AppendRawChunk(ChunkKind::kSegment, ByteWriter().Write(start).bytes(), head);
    uint64_t size = kEndChunkBytes;
    const auto write = [&](const ByteWriter& chunks) {
      WriteAll(file, chunks.bytes());
      size += chunks.size();
    };
    write(head);
    write(tables);
    for (const Part& part : parts_) {
      if (part.segment == start.number && part.number <= last_part) write(part.blocks);
    }
    // It has no index, so a reader goes through all of its chunks.
    ByteWriter end;
    AppendRawChunk(ChunkKind::kEnd, ByteWriter().Write(SegmentEnd{size, 0, 1}).bytes(), end);
    write(end);
  }
  return file;
}

const facts::Sums& RecentParts::SumsAt(Nanoseconds time) const {
  const auto later =
      std::ranges::upper_bound(parts_, time, {}, [](const Part& part) { return part.about.time; });
  return later == parts_.begin() ? forgotten_.sums : std::prev(later)->about.sums;
}

}  // namespace cairn
