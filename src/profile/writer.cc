#include "profile/writer.h"

#include <algorithm>
#include <random>

#include "profile/file/file_block.h"
#include "profile/file/tables.h"
#include "profile/heap.h"

namespace cairn {
namespace {

// The index is written in pieces of this size, so that a long segment takes no more memory.
constexpr size_t kIndexPieceBytes = 64 << 10;
// Fewer rows than this are not worth a second block.
constexpr size_t kLeastRowsToSplit = 1 << 12;

template <typename T>
Bytes BytesOfValue(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

}  // namespace

class ProfileWriter::OpenSegment {
 public:
  explicit OpenSegment(const SegmentStart& start) {
    pending_.Append(AsBytes(kFileMagic)).Write(kFileVersion);
    AppendRawChunk(ChunkKind::kSegment, BytesOfValue(start), pending_);
    index_.Uleb(0);
  }

  // Returns how many allocations the part held.
  uint64_t Add(SegmentPart part) {
    for (const EventKind& kind : part.kinds) kinds_.push_back({HoldsStoredAllocations(kind)});
    AddTables(tables_.Tables(part));
    uint64_t allocations = 0;
    for (KindId kind = 0; kind < part.events.size(); ++kind) {
      if (kinds_[kind].holds_allocations) allocations += part.events[kind].size();
      if (part.events[kind].size() > 0) AddEvents(kind, part.events[kind]);
    }
    AddTables(tables_.Totals(part));
    return allocations;
  }

  void End(bool is_last) {
    const uint64_t index_offset = WriteIndex();
    const SegmentEnd end{offset() + kEndChunkBytes, index_offset, is_last ? 1U : 0U};
    AppendRawChunk(ChunkKind::kEnd, BytesOfValue(end), pending_);
  }

  void Flush(const std::function<void(Bytes)>& write) {
    flushed_ = offset();
    if (pending_.size() > 0) write(std::exchange(pending_, {}).bytes());
  }

 private:
  struct Kind {
    bool holds_allocations = false;
    BlockEncoder encoder;
    Nanoseconds recent = 0;  // The time of the middle event of the last part.
  };

  uint64_t offset() const { return flushed_ + pending_.size(); }

  // Starts an entry for what is written next.
  ByteWriter& Index(bool is_block) {
    return index_.Uleb((offset() - std::exchange(indexed_, offset())) * 2 + (is_block ? 1 : 0));
  }

  // Returns where the piece lies. Each piece starts with where the one before it does.
  uint64_t WriteIndex() {
    const uint64_t start = offset();
    AppendChunk(ChunkKind::kIndex, std::exchange(index_, {}).bytes(), pending_);
    index_.Uleb(start);
    indexed_ = 0;
    return start;
  }

  void AddTables(const TableWriter::Chunks& chunks) {
    for (const ByteWriter& chunk : chunks) {
      Index(/*is_block=*/false);
      AppendChunk(ChunkKind::kTables, chunk.bytes(), pending_);
    }
    if (index_.size() >= kIndexPieceBytes) WriteIndex();
  }

  void AddEvents(KindId kind, EventBlock& events) {
    events.SortByTime();
    // A long wait is written when it ends, with the time at which it began. Such rows get a block
    // of their own, or else every question about that earlier time would have to read all of these.
    const Nanoseconds recent = std::exchange(kinds_[kind].recent, events.times[events.size() / 2]);
    size_t first = events.size() >= kLeastRowsToSplit ? events.LowerBound(recent) : 0;
    if (first > kMaxBlockRows) first = 0;
    if (first > 0) AddBlock(kind, events, 0, first);
    for (; first < events.size(); first += kMaxBlockRows) {
      AddBlock(kind, events, first, std::min(events.size(), first + kMaxBlockRows));
    }
  }

  void AddBlock(KindId kind, const EventBlock& events, size_t first, size_t end) {
    ByteWriter columns;
    ByteWriter directory;
    kinds_[kind].encoder.Encode(kind, events, first, end, columns).Write(directory);
    AppendRawChunk(ChunkKind::kBlock, directory.bytes(), pending_, columns.size());
    Index(/*is_block=*/true).Append(directory.bytes());
    pending_.Append(columns.bytes());
    if (index_.size() >= kIndexPieceBytes) WriteIndex();
  }

  ByteWriter pending_;
  uint64_t flushed_ = 0;
  TableWriter tables_;
  std::vector<Kind> kinds_;
  ByteWriter index_;
  uint64_t indexed_ = 0;  // The offset in the index's last entry.
};

uint64_t NewRecordingId() {
  std::random_device random;
  return uint64_t{random()} << 32 | random() | 1;
}

ProfileWriter::ProfileWriter(std::function<void(Bytes)> write)
    : write_(std::move(write)), recording_(NewRecordingId()) {}

ProfileWriter::~ProfileWriter() = default;

ProfileWriter::OpenSegment& ProfileWriter::Open() {
  if (!open_)
    open_ = std::make_unique<OpenSegment>(SegmentStart{recording_, segments_++, allocations_});
  return *open_;
}

void ProfileWriter::Write(SegmentPart part) {
  OpenSegment& segment = Open();
  allocations_ += segment.Add(std::move(part));
  segment.Flush(write_);
}

void ProfileWriter::Close(bool is_last) {
  Open().End(is_last);
  std::exchange(open_, nullptr)->Flush(write_);
}

void ProfileWriter::Seal() { Close(false); }

void ProfileWriter::Finish() { Close(true); }

void ProfileWriter::WriteAll(ProfileBuilder& builder, std::function<void(Bytes)> write) {
  ProfileWriter writer(std::move(write));
  writer.Write(builder.TakePart());
  writer.Finish();
}

}  // namespace cairn
