#include "analysis/view.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/transform.h"
#include "base/error.h"
#include "profile/facts.h"
#include "profile/waits.h"

namespace cairn {

const EventTable& ChooseTable(const Profile& profile, const std::string& name) {
  if (name.empty()) {
    static const EventTable kNoEvents(
        {std::string(kProfileEvent), {{std::string(kPeriodField), FieldType::kDuration}}});
    const EventTable* samples = profile.FindEvents(kProfileEvent);
    if (samples != nullptr && samples->size() > 0) return *samples;
    const auto first = std::ranges::find_if(profile.events, &EventTable::size);
    if (first != profile.events.end()) return *first;
    return profile.events.empty() ? kNoEvents : profile.events.front();
  }
  if (const EventTable* table = profile.FindEvents(name)) return *table;
  const EventTable* samples = profile.FindEvents(kProfileEvent);
  if (samples != nullptr && name == facts::Text(profile, facts::kProfileEventSource))
    return *samples;
  std::vector<std::string_view> names;
  names.reserve(profile.events.size());
  for (const EventTable& table : profile.events) names.emplace_back(table.kind.name);
  Fail("the recording has no event '{}'; it has: {}", name, fmt::join(names, ", "));
}

View::Source View::Transformed(const Profile& profile, const Selection& selection) {
  if (selection.transforms.empty()) return {nullptr, selection};
  const auto copy = std::make_shared<Profile>(profile);
  return {copy, Transform(*copy, selection)};
}

View::View(const Profile& profile, const Selection& selection)
    : View(Transformed(profile, selection), profile) {}

View::View(Source source, const Profile& profile)
    : copy_(std::move(source.copy)),
      profile_(copy_ ? *copy_ : profile),
      table_(ChooseTable(profile_, source.selection.event)),
      filter_(profile_, source.selection),
      weight_(table_, source.selection.weight, source.selection.to) {}

bool View::WeighsWaits() const {
  return table_.kind.name == waits::kEvent &&
         (weight_.name() == waits::kWaitField || weight_.name() == waits::kReadyField);
}

void View::ForEachClippedWait(absl::FunctionRef<void(size_t, uint64_t)> visit) const {
  const Column<int64_t>* before =
      weight_.name() == waits::kReadyField ? table_.FindValues(waits::kWaitField) : nullptr;
  for (size_t row = 0, end = table_.LowerBound(filter_.to()); row < end; ++row) {
    if (!filter_.HasThread(table_.threads[row]) || !filter_.HasStack(table_.stacks[row])) continue;
    const Nanoseconds start =
        table_.times[row] + (before != nullptr ? std::max<int64_t>((*before)[row], 0) : 0);
    const Nanoseconds from = std::max(start, filter_.from());
    const Nanoseconds to = std::min(start + weight_.Of(row), filter_.to());
    if (from < to || table_.times[row] >= filter_.from()) visit(row, to - std::min(from, to));
  }
}

bool View::empty() const {
  if (WeighsWaits()) {
    bool any = false;
    ForEachClippedWait([&](size_t, uint64_t) { any = true; });
    return !any;
  }
  const size_t end = table_.LowerBound(filter_.to());
  for (size_t row = table_.LowerBound(filter_.from()); row < end; ++row) {
    if (filter_.HasThread(table_.threads[row]) && filter_.HasStack(table_.stacks[row]))
      return false;
  }
  return true;
}

std::vector<StackWeight> View::ByStack() const {
  std::vector<StackWeight> totals;
  absl::flat_hash_map<std::pair<ProcessId, StackId>, uint32_t> indexes;
  const auto index_of = [&](ProcessId process, StackId stack) {
    const uint32_t index = indexes.try_emplace({process, stack}, totals.size()).first->second;
    if (index == totals.size()) totals.push_back({process, stack, 0});
    return index;
  };
  // Most stacks stay with one process, so each has a running sum, which spares the hash map.
  struct Sum {
    ProcessId process = UINT32_MAX;
    uint32_t index = 0;
    uint64_t weight = 0;
  };
  std::vector<Sum> sums(profile_.stacks.size());
  ForEachEvent([&](size_t row, uint64_t weight) {
    constexpr size_t kLookAhead = 24;
    if (row + kLookAhead < table_.size())
      __builtin_prefetch(&sums[table_.stacks[row + kLookAhead]]);
    if (weight == 0) return;
    const ProcessId process = profile_.threads[table_.threads[row]].process;
    Sum& sum = sums[table_.stacks[row]];
    if (sum.process != process) {
      if (sum.weight != 0) totals[sum.index].weight += sum.weight;
      sum = {process, index_of(process, table_.stacks[row])};
    }
    sum.weight += weight;
  });
  for (const Sum& sum : sums) {
    if (sum.weight != 0) totals[sum.index].weight += sum.weight;
  }
  return totals;
}

}  // namespace cairn
