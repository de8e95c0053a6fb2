#include "analysis/latency/timed_calls.h"

#include <algorithm>

#include "analysis/query/event_span.h"
#include "analysis/query/percentile.h"
#include "base/error.h"
#include "profile/spans.h"

namespace cairn {
namespace {

class CallReader {
 public:
  explicit CallReader(const EventKind& kind)
      : group_(kind.FindField(kSystemCallField, FieldType::kText)),
        open_(kind.FindField(kOpenField)),
        has_time_of_end_(EventSpan(kind).lengths().empty()) {
    const std::optional<size_t> duration = DurationFieldOf(kind);
    if (!duration) Fail("{} events have no duration", kind.name);
    duration_ = *duration;
  }

  TimedCall Read(const EventBlock& block, size_t row) const {
    const Nanoseconds length = std::clamp<int64_t>(block.values[duration_][row], 0, INT64_MAX / 4);
    const Nanoseconds from =
        block.times[row] - (has_time_of_end_ ? std::min(length, block.times[row]) : 0);
    return {block.threads[row], block.stacks[row], from, from + length,
            group_ ? block.values[*group_][row] : 0};
  }
  bool IsOpen(const EventBlock& block, size_t row) const {
    return open_ && block.values[*open_][row] != 0;
  }

 private:
  size_t duration_ = 0;
  std::optional<size_t> group_;
  std::optional<size_t> open_;
  bool has_time_of_end_;
};

// Which calls of a group stand for a typical one.
struct MiddleHalf {
  Nanoseconds shortest = 0;
  Nanoseconds longest = 0;
  size_t stride = 1;
  size_t seen = 0;
};

}  // namespace

Nanoseconds CallDurations::Percentile(double percent) const {
  return sorted.at(RankOfPercentile(percent, sorted.size()) - 1);
}

std::vector<DurationBin> CallDurations::Bins() const {
  std::vector<DurationBin> bins;
  auto next = sorted.begin();
  Nanoseconds from = 0;
  for (Nanoseconds to = kMicrosecond, step = 0; next != sorted.end(); ++step) {
    const auto end = std::lower_bound(next, sorted.end(), to);
    if (end != next || !bins.empty()) bins.push_back({from, to, static_cast<uint64_t>(end - next)});
    next = end;
    from = std::exchange(to, step % 3 == 1 ? to / 2 * 5 : to * 2);
  }
  return bins;
}

std::vector<const EventSet*> TimedKindsOf(const Profile& profile) {
  std::vector<const EventSet*> kinds;
  for (const EventSet& events : profile.events) {
    if (!events.empty() && DurationFieldOf(events.kind)) kinds.push_back(&events);
  }
  std::ranges::stable_sort(kinds, {}, [](const EventSet* events) {
    const bool is_kernels = !spans::IsProgramsWork(events->kind);
    const size_t field = DurationFieldOf(events->kind).value();
    int64_t longest = 0;
    for (const EventSet::Entry& entry : events->blocks) {
      if (is_kernels && field < entry.block->fields.size())
        longest = std::max(longest, entry.block->fields[field].max);
    }
    return std::tuple(events->kind.name == spans::kTagEvent, is_kernels, -longest);
  });
  return kinds;
}

CallDurations MeasureCalls(const EventSet& events, const EventFilter& filter, size_t limit,
                           DurationBin listed) {
  constexpr size_t kFewestForTypical = 5;
  constexpr size_t kMostTypical = 2000;
  const CallReader reader(events.kind);
  const Scan scan(events, filter.Request(Columns::All()));
  CallDurations found;
  std::map<int64_t, std::vector<Nanoseconds>> by_group;
  const auto is_slower = [](const TimedCall& one, const TimedCall& other) {
    return std::pair(one.duration(), other.from) > std::pair(other.duration(), one.from);
  };
  std::vector<TimedCall>& slowest = found.slowest;  // A heap, with its quickest on top.
  scan.ForEachRow([&](const EventBlock& block, size_t row) {
    TimedCall call = reader.Read(block, row);
    by_group[call.group].push_back(call.duration());
    found.open += reader.IsOpen(block, row) ? 1 : 0;
    if (call.duration() < listed.from || call.duration() >= listed.to) return;
    if (slowest.size() == limit) {
      if (!is_slower(call, slowest.front())) return;
      std::ranges::pop_heap(slowest, is_slower);
      slowest.pop_back();
    }
    for (const Column<int64_t>& column : block.values) call.values.push_back(column[row]);
    slowest.push_back(std::move(call));
    std::ranges::push_heap(slowest, is_slower);
  });
  std::ranges::sort_heap(slowest, is_slower);

  std::map<int64_t, MiddleHalf> middles;
  for (auto& [group, durations] : by_group) {
    const size_t count = durations.size();
    if (count >= kFewestForTypical && std::ranges::count(slowest, group, &TimedCall::group) > 0) {
      std::ranges::sort(durations);
      middles[group] = {durations[count / 4], durations[count * 3 / 4],
                        count / 2 / kMostTypical + 1};
    }
    const std::vector<Nanoseconds> taken = std::move(durations);
    found.sorted.insert(found.sorted.end(), taken.begin(), taken.end());
  }
  if (!std::ranges::is_sorted(found.sorted)) std::ranges::sort(found.sorted);
  scan.ForEachRow([&](const EventBlock& block, size_t row) {
    const TimedCall call = reader.Read(block, row);
    const auto entry = middles.find(call.group);
    if (entry == middles.end() || reader.IsOpen(block, row)) return;
    auto& [shortest, longest, stride, seen] = entry->second;
    if (call.duration() < shortest || call.duration() > longest || seen++ % stride != 0) return;
    if (found.typical[call.group].size() < kMostTypical) found.typical[call.group].push_back(call);
  });
  return found;
}

std::string NameOfCall(const Profile& profile, const EventKind& kind, const TimedCall& call) {
  const bool is_span = kind.name == spans::kSpanEvent;
  const bool is_probed = spans::IsProgramsWork(kind) && !is_span;
  if (!is_probed) {
    const auto field =
        kind.FindField(is_span ? spans::kNameField : kSystemCallField, FieldType::kText);
    return field ? profile.strings[call.values[*field]] : kind.name;
  }
  return kind.name.substr(kind.name.find(':', kind.name.find(':') + 1) + 1);
}

}  // namespace cairn
