#pragma once

#include "ingest/segments/segment_gauge.h"
#include "ingest/segments/written_totals.h"
#include "profile/writer.h"

namespace cairn {

// Sends what an Ingest has built to a file, and seals segments. The replay thread owns it; a worker
// encodes, compresses and writes. If that fails, a later call throws its Error.
class SegmentWriter {
 public:
  SegmentWriter(Ingest& ingest, SegmentLimits limits, std::function<void(Bytes)> write)
      : ingest_(ingest), gauge_(ingest, limits), writer_(std::move(write)) {}

  // Passes on what is new in the builder. It waits if the worker is several parts behind.
  void Flush();
  // `look` is given each part, before that goes to the worker.
  void Watch(std::function<void(const SegmentPart&)> look) { look_ = std::move(look); }
  // The job runs on the worker, once all that was flushed has been written.
  void AfterWriting(Workers::Job job) { worker_.Post(std::move(job)); }
  SegmentGauge& gauge() { return gauge_; }
  void AwaitWritten() { worker_.AwaitAll(); }
  // What follows each batch of records: it flushes if many events wait, and calls SealIfFull.
  void Advance();
  // Seals the segment if it is full. Its frames are first named in the background, so this takes
  // several calls. Every ID that is not held by a key may be void afterwards.
  void SealIfFull();
  // Completes the last segment and the file.
  void Finish();
  const WrittenTotals& totals() const { return totals_; }

 private:
  Ingest& ingest_;
  SegmentGauge gauge_;
  std::function<void(const SegmentPart&)> look_;
  bool is_sealing_ = false;
  WrittenTotals totals_;
  ProfileWriter writer_;
  Workers worker_{1};
};

}  // namespace cairn
