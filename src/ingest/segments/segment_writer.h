#pragma once

#include "ingest/ingest.h"
#include "ingest/segments/written_totals.h"
#include "profile/writer.h"

namespace cairn {

// A segment is sealed once it has gained this much. Its tables stay in memory until then.
struct SegmentLimits {
  size_t stacks = 2'000'000;
  size_t frames = 500'000;
  size_t strings = 500'000;
  // The frames, stacks and names of these are dead weight.
  size_t closed_modules = 512;
  // How long the replay may stop for the last walks of a segment, and again for its last names.
  // Generated code that comes and goes meanwhile cannot be read.
  Nanoseconds patience = 10 * kMillisecond;
};

// Sends what an Ingest has built to a file, and seals segments. The replay thread owns it; a worker
// encodes, compresses and writes. If that fails, a later call throws its Error.
class SegmentWriter {
 public:
  SegmentWriter(Ingest& ingest, SegmentLimits limits, std::function<void(Bytes)> write)
      : ingest_(ingest), limits_(limits), writer_(std::move(write)) {}

  // Passes on what is new in the builder. It waits if the worker is several parts behind.
  void Flush();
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
  struct TableSizes {
    size_t stacks = kFirstStack;
    size_t frames = 0;
    size_t strings = 0;
  };

  bool IsFull() const;

  Ingest& ingest_;
  const SegmentLimits limits_;
  TableSizes at_start_;  // What the segment took over from the one before.
  bool is_sealing_ = false;
  Nanoseconds next_attempt_ = 0;
  WrittenTotals totals_;
  ProfileWriter writer_;
  Workers worker_{1};
};

}  // namespace cairn
