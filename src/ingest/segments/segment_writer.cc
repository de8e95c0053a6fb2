#include "ingest/segments/segment_writer.h"

namespace cairn {

void SegmentWriter::Flush() {
  constexpr size_t kMostUnwrittenParts = 4;
  SegmentPart part = ingest_.builder().TakePart();
  totals_.Add(part, ingest_.builder().profile());
  if (look_) look_(part);
  worker_.AwaitFewerThan(kMostUnwrittenParts);
  worker_.Post([this, taken = std::move(part)]() mutable { writer_.Write(std::move(taken)); });
}

void SegmentWriter::Advance() {
  // More would leave the processor's cache before the writer compresses them, which slows it.
  constexpr size_t kMostUnwrittenEvents = 32 << 10;
  if (ingest_.builder().CountUntakenEvents() >= kMostUnwrittenEvents) Flush();
  SealIfFull();
}

void SegmentWriter::SealIfFull() {
  if (!is_sealing_ && gauge_.IsFull()) {
    is_sealing_ = true;
    ingest_.StartNaming();
  }
  if (!is_sealing_ || ingest_.IsNaming() || !gauge_.TryComplete()) return;
  is_sealing_ = false;
  Flush();
  worker_.Post([this] { writer_.Seal(); });
  totals_.StartSegment();
  gauge_.StartSegment();
}

void SegmentWriter::Finish() {
  // Naming can take long, and the events should be in the file if the recorder is killed meanwhile.
  ingest_.AwaitStacks();
  Flush();
  ingest_.Finish();
  Flush();
  worker_.Post([this] { writer_.Finish(); });
  worker_.AwaitAll();
}

}  // namespace cairn
