#include "analysis/health/whole_share.h"

#include "profile/facts.h"

namespace cairn {

WholeShares::WholeShares(const Profile& profile) {
  if (facts::Text(profile, facts::kCapture).empty()) breaks_.emplace(profile);
  for (const StackEnd end : profile.StackEnds()) broken_.push_back(IsBroken(end));
}

WholeShares::Share WholeShares::Of(const View& view, const Cells* by_stack) const {
  const View counting = view.Counting(view.events());
  Cells own;
  if (breaks_) own = SumByThreadAndStack(counting);
  if (!breaks_ && by_stack == nullptr)
    own = SumEvents(counting, {.stacks = IdClasses::Each(broken_.size())});
  const Cells& cells = breaks_ || by_stack == nullptr ? own : *by_stack;
  Share share;
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    const StackId stack = cells.examples.stacks[cell];
    const bool broken =
        breaks_ ? breaks_->Of(cells.examples.threads[cell], stack).broken() : broken_[stack];
    share.stacks += broken || stack >= kFirstStack ? cells.CountOf(cell) : 0;
    share.broken += broken ? cells.CountOf(cell) : 0;
  }
  return share;
}

uint64_t CountGrafted(const View& view) {
  const Profile& profile = view.profile();
  std::vector<uint64_t> counts;
  AddStackWeights(view.Counting(view.events()), counts);
  std::vector<bool> grafted(counts.size());
  uint64_t count = 0;
  for (StackId id = kFirstStack; id < grafted.size(); ++id) {
    const auto [caller, frame] = profile.stacks[id];
    grafted[id] = grafted[caller] || profile.frames[frame].Has(Frame::kGrafted);
    count += grafted[id] ? counts[id] : 0;
  }
  return count;
}

}  // namespace cairn
