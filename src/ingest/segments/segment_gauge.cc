#include "ingest/segments/segment_gauge.h"

namespace cairn {

bool SegmentGauge::IsFull() const {
  const Profile& profile = ingest_.builder().profile();
  return profile.stacks.size() - stacks_ >= limits_.stacks ||
         profile.frames.size() - frames_ >= limits_.frames ||
         profile.strings.size() - strings_ >= limits_.strings ||
         ingest_.closed_modules() >= limits_.closed_modules || Now() - time_ >= limits_.age;
}

bool SegmentGauge::TryComplete(Ingest::Naming naming) {
  if (Now() < next_attempt_) return false;
  if (ingest_.TryCompleteSegment(limits_.patience, naming)) return true;
  // A walk is stuck on a slow binary. Waiting for it after every batch would stop the recording.
  constexpr int kRestForEachAttempt = 10;
  next_attempt_ = Now() + limits_.patience * kRestForEachAttempt;
  return false;
}

void SegmentGauge::StartSegment() {
  ingest_.StartSegment();
  const Profile& profile = ingest_.builder().profile();
  stacks_ = profile.stacks.size();
  frames_ = profile.frames.size();
  strings_ = profile.strings.size();
  time_ = Now();
}

}  // namespace cairn
