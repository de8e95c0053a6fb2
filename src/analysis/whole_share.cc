#include "analysis/whole_share.h"

#include "profile/facts.h"

namespace cairn {

WholeShares::WholeShares(const Profile& profile) {
  if (facts::Text(profile, facts::kCapture).empty()) breaks_.emplace(profile);
  for (const StackEnd end : profile.StackEnds()) broken_.push_back(IsBroken(end));
}

WholeShares::Share WholeShares::Of(const View& view) const {
  const EventTable& table = view.table();
  const Weight counts(table, kCountField);
  Share share;
  view.filter().ForEachRow(table, [&](size_t row) {
    const StackId stack = table.stacks[row];
    const bool broken = breaks_ ? breaks_->Of(table.threads[row], stack).broken() : broken_[stack];
    share.stacks += broken || stack >= kFirstStack ? counts.Of(row) : 0;
    share.broken += broken ? counts.Of(row) : 0;
  });
  return share;
}

uint64_t CountGrafted(const View& view) {
  const Profile& profile = view.profile();
  std::vector<bool> grafted(profile.stacks.size());
  for (StackId id = kFirstStack; id < grafted.size(); ++id) {
    const auto [caller, frame] = profile.stacks[id];
    grafted[id] = grafted[caller] || profile.frames[frame].Has(Frame::kGrafted);
  }
  const EventTable& table = view.table();
  const Weight counts(table, kCountField);
  uint64_t count = 0;
  view.filter().ForEachRow(
      table, [&](size_t row) { count += grafted[table.stacks[row]] ? counts.Of(row) : 0; });
  return count;
}

}  // namespace cairn
