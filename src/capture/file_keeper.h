#pragma once

#include "capture/keeper.h"
#include "capture/output_file.h"
#include "ingest/segments/segment_writer.h"

namespace cairn {

// `profile` has the facts of what was written.
RecordTotals TotalsOf(const WrittenTotals& written, const Profile& profile, uint64_t file_bytes);

// Writes every event to one file.
class FileKeeper : public Keeper {
 public:
  // Throws an Error if the file cannot be written.
  FileKeeper(const KeeperContext& context, SegmentLimits limits);

  void Start() override;
  void Advance(Nanoseconds /*time*/) override { segments_.Advance(); }
  void Flush() override { segments_.Flush(); }
  void Finish(Nanoseconds /*end*/) override { segments_.Finish(); }
  RecordTotals Totals() const override;

 private:
  Ingest& ingest_;
  OutputFile& output_;
  SegmentWriter segments_;
};

}  // namespace cairn
