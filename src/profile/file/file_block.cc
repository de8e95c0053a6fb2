#include "profile/file/file_block.h"

#include <algorithm>

#include "base/error.h"
#include "profile/file/compression.h"

namespace cairn {
namespace {

BlockSummary SummaryOf(const BlockDirectory& directory) {
  const StoredColumn& times = directory.columns[kTimeColumn];
  BlockSummary summary{directory.rows, times.least, times.least + times.range};
  for (const StoredColumn& column : std::span(directory.columns).subspan(FieldColumn(0))) {
    summary.fields.push_back(
        {static_cast<int64_t>(column.least), static_cast<int64_t>(column.least + column.range)});
  }
  return summary;
}

bool IsInOrder(const Column<Nanoseconds>& times) {
  bool rising = true;
  for (size_t row = 1; row < times.size(); ++row) rising &= times[row - 1] <= times[row];
  return rising;
}

}  // namespace

void CheckReferences(const Profile& segment, const EventKind& kind, ColumnId column, int64_t least,
                     int64_t greatest) {
  const auto within = [&](int64_t first, size_t end) {
    return least >= first && greatest < static_cast<int64_t>(end);
  };
  const FieldType type =
      column >= FieldColumn(0) ? kind.fields[column - FieldColumn(0)].type : FieldType::kNumber;
  bool valid = least <= greatest;
  if (column == kTimeColumn) valid &= least >= 0;
  if (column == kCpuColumn) valid &= within(0, size_t{kNoCpu} + 1);
  if (column == kThreadColumn) valid &= within(0, segment.threads.size());
  if (type == FieldType::kThread) valid &= within(-1, segment.threads.size());
  if (type == FieldType::kText) valid &= within(0, segment.strings.size());
  if (column == kStackColumn || type == FieldType::kStack)
    valid &= within(0, segment.stacks.size());
  if (!valid) Fail("a reference leads nowhere");
}

void FailAtDamage(const RecordingFile& file, uint64_t offset) {
  const std::string name = file.path().empty() ? "the recording" : file.path();
  if (file.HasChanged()) Fail("{} has changed since Cairn opened it; run the command again", name);
  Fail("{0} is damaged near byte {1}; `head -c {1}` makes a copy of the part before, which opens",
       name, offset);
}

void BlockDirectory::Write(ByteWriter& out) const {
  out.Uleb(kind).Uleb(rows);
  for (const StoredColumn& column : columns) column.Write(out);
}

BlockDirectory BlockDirectory::Read(ByteReader& in, const Profile& segment) {
  const uint64_t kind = in.Uleb();
  const uint64_t rows = in.Uleb();
  if (kind >= segment.events.size()) in.Reject("a reference leads nowhere");
  if (rows == 0 || rows > kMaxBlockRows) in.Reject("a block has no rows, or too many");
  BlockDirectory directory{static_cast<KindId>(kind), static_cast<uint32_t>(rows)};
  const EventKind& fields = segment.events[kind].kind;
  directory.columns.resize(FieldColumn(fields.fields.size()));
  for (ColumnId id = 0; id < directory.columns.size(); ++id) {
    const StoredColumn& column = directory.columns[id] = StoredColumn::Read(in);
    CheckReferences(segment, fields, id, static_cast<int64_t>(column.least),
                    static_cast<int64_t>(column.least + column.range));
  }
  return directory;
}

BlockDirectory BlockEncoder::Encode(KindId kind, const EventBlock& events, size_t first, size_t end,
                                    ByteWriter& out) {
  BlockDirectory directory{kind, static_cast<uint32_t>(end - first)};
  encoders_.resize(events.column_count());
  std::vector<uint64_t> offsets(end - first);
  for (ColumnId id = 0; id < events.column_count(); ++id) {
    const auto encode = [&](const auto& column) {
      auto least = column[first];
      auto greatest = least;
      for (size_t row = first; row < end && !column.is_uniform(); ++row) {
        least = std::min(least, column[row]);
        greatest = std::max(greatest, column[row]);
      }
      const auto base = static_cast<uint64_t>(least);
      for (size_t row = first; row < end && least != greatest; ++row) {
        offsets[row - first] = static_cast<uint64_t>(column[row]) - base;
      }
      return encoders_[id].Encode(offsets, base, static_cast<uint64_t>(greatest) - base, out);
    };
    directory.columns.push_back(EventBlock::WithColumn(events, id, encode));
  }
  return directory;
}

FileBlock::FileBlock(std::shared_ptr<const RecordingFile> file, uint64_t offset,
                     BlockDirectory directory)
    : StoredBlock(SummaryOf(directory)),
      file_(std::move(file)),
      offset_(offset),
      columns_(std::move(directory.columns)) {}

bool FileBlock::IsIntact() const {
  uint64_t size = 0;
  for (const StoredColumn& column : columns_) size += column.bytes;
  std::vector<uint8_t> buffer;
  ByteReader in(file_->Read(offset_, size, buffer), "a block");
  return in.remaining() == size && std::ranges::all_of(columns_, [&](const StoredColumn& column) {
           return Checksum(in.Take(column.bytes)) == column.checksum;
         });
}

void FileBlock::Load(const Columns& wanted, EventBlock& block) const {
  thread_local std::vector<uint8_t> buffer;
  block.values.resize(fields.size());
  uint64_t offset = offset_;
  for (ColumnId id = 0; id < columns_.size(); offset += columns_[id++].bytes) {
    const StoredColumn stored = wanted.Has(id) ? columns_[id] : StoredColumn();
    const Bytes bytes = stored.range != 0 ? file_->Read(offset, stored.bytes, buffer) : Bytes();
    if (Checksum(bytes) != stored.checksum) FailAtDamage(*file_, offset_);
    try {
      EventBlock::WithColumn(block, id,
                             [&](auto& column) { DecodeColumn(stored, bytes, rows, column); });
    } catch (const Error&) {
      FailAtDamage(*file_, offset_);
    }
  }
  if (!block.times.is_uniform() && !IsInOrder(block.times)) FailAtDamage(*file_, offset_);
}

}  // namespace cairn
