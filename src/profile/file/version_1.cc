// Reads the format of the first release. Its tables are much as they are now, each in chunks of its
// own. Its events are in chunks that hold all columns at once, and it has no index.
#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/parallel.h"
#include "base/work_meter.h"
#include "profile/file/deltas.h"
#include "profile/file/file_block.h"
#include "profile/file/segment.h"
#include "profile/file/tables.h"

namespace cairn {
namespace {

constexpr auto kOldEvents = static_cast<ChunkKind>(FourLetters("EVTS"));
constexpr std::array<std::pair<std::string_view, Section>, 12> kOldTables = {{
    {"STRS", Section::kStrings},
    {"MODS", Section::kModules},
    {"FRMS", Section::kFrames},
    {"STKS", Section::kStacks},
    {"PROC", Section::kProcesses},
    {"THRD", Section::kThreads},
    {"KIND", Section::kKinds},
    {"FUNS", Section::kFunctions},
    {"LINS", Section::kLines},
    {"ADVC", Section::kAdvice},
    {"LOST", Section::kLosses},
    {"FACT", Section::kFacts},
}};

KindId OldKindOf(const ChunkHeader& header) { return header.is_raw; }
uint32_t OldRowsOf(const ChunkHeader& header) { return header.trailing_bytes; }

// Calls check(column, least, greatest) for each column.
void DecodeOldEvents(const Chunk& chunk, size_t fields, EventBlock& block, auto check) {
  const std::vector<uint8_t> content = chunk.Decompressed();
  ByteReader in(content, "a chunk");
  const uint32_t rows = OldRowsOf(chunk.header);
  block.values.resize(fields);
  if (rows > kMaxChunkRows || rows * block.column_count() > content.size()) {
    in.Reject("the data ends early");
  }
  for (ColumnId id = 0; id < block.column_count(); ++id) {
    EventBlock::WithColumn(block, id, [&]<typename T>(Column<T>& column) {
      const std::span<T> values = column.Overwrite(rows);
      Bounds bounds{INT64_MAX, INT64_MIN};
      ReadDeltas(in, rows, [&](size_t row, uint64_t value) {
        bounds.min = std::min(bounds.min, static_cast<int64_t>(value));
        bounds.max = std::max(bounds.max, static_cast<int64_t>(value));
        values[row] = static_cast<T>(value);
      });
      check(id, bounds.min, bounds.max);
      if (bounds.min == bounds.max) column.Fill(rows, static_cast<T>(bounds.min));
    });
  }
  block.SortByTime();
}

class OldBlock : public StoredBlock {
 public:
  OldBlock(BlockSummary summary, std::shared_ptr<const RecordingFile> file, uint64_t offset,
           std::vector<Bounds> checked)
      : StoredBlock(std::move(summary)),
        file_(std::move(file)),
        offset_(offset),
        checked_(std::move(checked)) {}

  void Load(const Columns& /*wanted*/, EventBlock& block) const override {
    const std::optional<Chunk> chunk = ReadChunk(*file_, offset_);
    if (!chunk || OldRowsOf(chunk->header) != rows) FailAtDamage(*file_, offset_);
    // Someone may have rewritten the file since its IDs were checked.
    DecodeOldEvents(*chunk, fields.size(), block, [&](ColumnId id, int64_t min, int64_t max) {
      if (min != checked_[id].min || max != checked_[id].max) FailAtDamage(*file_, offset_);
    });
  }

 private:
  std::shared_ptr<const RecordingFile> file_;
  uint64_t offset_;
  std::vector<Bounds> checked_;
};

struct OldEvents {
  uint64_t offset = 0;
  KindId kind = 0;
  std::shared_ptr<const StoredBlock> block;
};

// Reads each chunk of events once, to learn what an index would have said.
void SummarizeOldEvents(const std::shared_ptr<const RecordingFile>& file, const Profile& profile,
                        std::vector<OldEvents>& chunks) {
  constexpr uint64_t kBytesForWorker = 1 << 20;
  WorkMeter meter(chunks.size());
  std::atomic<size_t> next = 0;
  RunOnThreads(std::min(UsableCores(), file->size() / kBytesForWorker + 1), [&](size_t) {
    EventBlock block;
    for (size_t index = next++; index < chunks.size(); index = next++) {
      OldEvents& events = chunks[index];
      const std::optional<Chunk> chunk = ReadChunk(*file, events.offset);
      if (!chunk || OldRowsOf(chunk->header) == 0) FailAtDamage(*file, events.offset);
      const EventKind& kind = profile.events[events.kind].kind;
      std::vector<Bounds> checked;
      ReadChunkAt(events.offset, [&] {
        DecodeOldEvents(*chunk, kind.fields.size(), block,
                        [&](ColumnId id, int64_t least, int64_t greatest) {
                          CheckReferences(profile, kind, id, least, greatest);
                          checked.push_back({least, greatest});
                        });
      });
      events.block = std::make_shared<OldBlock>(BlockSummary::Of(block, 0, block.size()), file,
                                                events.offset, std::move(checked));
      meter.Advance(1);
    }
  });
}

}  // namespace

std::optional<uint64_t> ReadVersion1(const std::shared_ptr<const RecordingFile>& file,
                                     absl::FunctionRef<void(Segment)> take) {
  ExpansionLimit limit(file->size());
  Segment segment;
  TableReader tables(segment.profile, 1);
  std::vector<OldEvents> events;
  uint64_t offset = kFileHeaderBytes;
  bool complete = false;
  while (const std::optional<Chunk> chunk = ReadChunk(*file, offset)) {
    const ChunkHeader& header = chunk->header;
    limit.Count(header.raw_bytes);
    const auto* table =
        std::ranges::find(kOldTables, static_cast<uint32_t>(header.kind),
                          [](const auto& entry) { return FourLetters(entry.first); });
    ReadChunkAt(offset, [&] {
      if (table != kOldTables.end()) {
        tables.Read(table->second, OldRowsOf(header), ByteReader(chunk->Decompressed(), "a chunk"));
      } else if (header.kind == kOldEvents && OldRowsOf(header) > 0) {
        if (OldKindOf(header) >= segment.profile.events.size()) Fail("a reference leads nowhere");
        events.push_back({offset, OldKindOf(header)});
      }
    });
    complete = header.kind == ChunkKind::kEnd;
    offset = chunk->end();
  }
  SummarizeOldEvents(file, segment.profile, events);
  for (const OldEvents& each : events) {
    segment.profile.events[each.kind].blocks.push_back({each.block});
  }
  take(std::move(segment));
  return complete ? std::nullopt : std::optional(offset);
}

}  // namespace cairn
