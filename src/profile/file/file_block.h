#pragma once

#include <memory>
#include <vector>

#include "profile/file/chunk.h"
#include "profile/file/column_codec.h"
#include "profile/profile.h"

namespace cairn {

// Says what a block holds, and how each of its columns is stored. It stands before the columns, and
// again in the segment's index.
struct BlockDirectory {
  KindId kind = 0;
  uint32_t rows = 0;
  std::vector<StoredColumn> columns;

  void Write(ByteWriter& out) const;
  // Throws an Error unless the block refers only to what the segment has.
  static BlockDirectory Read(ByteReader& in, const Profile& segment);
};

// Encodes the blocks of one kind.
class BlockEncoder {
 public:
  // The rows must be in time order. The columns' bytes are added to `out`.
  BlockDirectory Encode(KindId kind, const EventBlock& events, size_t first, size_t end,
                        ByteWriter& out);

 private:
  std::vector<ColumnEncoder> encoders_;
};

// A block in a file. Only the columns that are wanted are read, and only they are checked.
class FileBlock : public StoredBlock {
 public:
  // `offset` is that of the first column.
  FileBlock(std::shared_ptr<const RecordingFile> file, uint64_t offset, BlockDirectory directory);

  void Load(const Columns& wanted, EventBlock& block) const override;
  // Whether all columns are there, and pass their checksums.
  bool IsIntact() const;

 private:
  std::shared_ptr<const RecordingFile> file_;
  uint64_t offset_;
  std::vector<StoredColumn> columns_;
};

// Throws an Error unless each value from `least` to `greatest` in this column of a block would
// refer to something that the segment has.
void CheckReferences(const Profile& segment, const EventKind& kind, ColumnId column, int64_t least,
                     int64_t greatest);

// For damage that is found while the events are read, when it is too late to leave the rest out.
[[noreturn]] void FailAtDamage(const RecordingFile& file, uint64_t offset);

}  // namespace cairn
