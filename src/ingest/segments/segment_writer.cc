#include "ingest/segments/segment_writer.h"

namespace cairn {

void SegmentWriter::Flush() {
  constexpr size_t kMostUnwrittenParts = 4;
  SegmentPart part = ingest_.builder().TakePart();
  totals_.Add(part, ingest_.builder().profile());
  worker_.AwaitFewerThan(kMostUnwrittenParts);
  worker_.Post([this, taken = std::move(part)]() mutable { writer_.Write(std::move(taken)); });
}

bool SegmentWriter::IsFull() const {
  const Profile& profile = ingest_.builder().profile();
  return profile.stacks.size() - at_start_.stacks >= limits_.stacks ||
         profile.frames.size() - at_start_.frames >= limits_.frames ||
         profile.strings.size() - at_start_.strings >= limits_.strings ||
         ingest_.closed_modules() >= limits_.closed_modules;
}

void SegmentWriter::Advance() {
  // More would leave the processor's cache before the writer compresses them, which slows it.
  constexpr size_t kMostUnwrittenEvents = 32 << 10;
  if (ingest_.builder().CountUntakenEvents() >= kMostUnwrittenEvents) Flush();
  SealIfFull();
}

void SegmentWriter::SealIfFull() {
  if (!is_sealing_ && IsFull()) {
    is_sealing_ = true;
    ingest_.StartNaming();
  }
  if (!is_sealing_ || ingest_.IsNaming() || Now() < next_attempt_) return;
  if (!ingest_.TryCompleteSegment(limits_.patience)) {
    // A walk is stuck on a slow binary. Waiting for it after every batch would stop the recording.
    constexpr int kRestForEachAttempt = 10;
    next_attempt_ = Now() + limits_.patience * kRestForEachAttempt;
    return;
  }
  is_sealing_ = false;
  Flush();
  worker_.Post([this] { writer_.Seal(); });
  totals_.StartSegment();
  ingest_.StartSegment();
  const Profile& profile = ingest_.builder().profile();
  at_start_ = {profile.stacks.size(), profile.frames.size(), profile.strings.size()};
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
