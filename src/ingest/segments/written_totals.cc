#include "ingest/segments/written_totals.h"

namespace cairn {

void WrittenTotals::Add(const SegmentPart& part, const Profile& segment) {
  for (StackId id = ends_.size(); id < segment.stacks.size(); ++id) {
    ends_.push_back(id < kFirstStack ? static_cast<StackEnd>(id)
                                     : ends_[segment.stacks[id].caller]);
  }
  for (const Loss& loss : part.losses) lost_ += loss.count;
  for (KindId id = 0; id < part.events.size(); ++id) {
    const EventBlock& events = part.events[id];
    const EventKind& kind = segment.events[id].kind;
    events_ += events.size();
    for (size_t row = 0; row < events.size(); ++row) {
      const StackId stack = events.stacks[row];
      stacks_ += CountsAsStack(stack, ends_[stack]) ? 1 : 0;
      broken_ += IsBroken(ends_[stack]) ? 1 : 0;
    }
    const auto period = kind.FindField(kPeriodField, FieldType::kDuration);
    if (kind.name != kProfileEvent || !period) continue;
    Nanoseconds sum = sampled_cpu_.value_or(0);
    for (size_t row = 0; row < events.size(); ++row) sum += events.values[*period][row];
    sampled_cpu_ = sum;
  }
}

}  // namespace cairn
