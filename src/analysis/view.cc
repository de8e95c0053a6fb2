#include "analysis/view.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/transform.h"
#include "base/error.h"
#include "profile/facts.h"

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

bool View::empty() const {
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
  // Most stacks stay with one process, which spares the hash map.
  std::vector<uint32_t> latest(profile_.stacks.size(), UINT32_MAX);
  ForEachEvent([&](size_t row, uint64_t weight) {
    if (weight == 0) return;
    const ProcessId process = profile_.threads[table_.threads[row]].process;
    const StackId stack = table_.stacks[row];
    uint32_t& index = latest[stack];
    if (index == UINT32_MAX || totals[index].process != process) {
      index = indexes.try_emplace({process, stack}, totals.size()).first->second;
      if (index == totals.size()) totals.push_back({process, stack, 0});
    }
    totals[index].weight += weight;
  });
  return totals;
}

}  // namespace cairn
