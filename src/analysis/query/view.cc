#include "analysis/query/view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>

#include "analysis/heap/allocations.h"
#include "analysis/query/event_span.h"
#include "analysis/transform/transform.h"
#include "analysis/transform/wall_time.h"
#include "base/error.h"
#include "profile/default_weight.h"
#include "profile/facts.h"
#include "profile/waits.h"

namespace cairn {
namespace {

std::string_view WeightToUse(const Profile& profile, const EventKind& kind,
                             std::string_view asked) {
  if (!asked.empty()) return asked;
  // The fact of a folder lists several weights if its recordings differ.
  const std::string_view noted = facts::Text(profile, DefaultWeightKey(kind.name));
  return kind.FindField(noted) ? noted : "";
}

Nanoseconds StartOfWeight(const Profile& profile, const EventKind& kind,
                          const Selection& selection) {
  if (selection.weight == kPeakWeight && HasLifetimes(kind))
    return PeakTime(Allocations(profile, selection), selection.from);
  if (selection.weight != kGrowthWeight) return 0;
  if (selection.from > 0 && !selection.allows_negative)
    Fail(
        "growth can be negative after --from, which only top, tree, table and folded stacks can "
        "show");
  return selection.from;
}

}  // namespace

const EventSet& ChooseEvents(const Profile& profile, const std::string& name) {
  const EventSet* samples = profile.FindEvents(kProfileEvent);
  if (name.empty()) {
    static const EventSet kNoEvents{
        {std::string(kProfileEvent), {{std::string(kPeriodField), FieldType::kDuration}}}};
    if (samples != nullptr && !samples->empty()) return *samples;
    const auto first = std::ranges::find_if_not(profile.events, &EventSet::empty);
    if (first != profile.events.end()) return *first;
    return profile.events.empty() ? kNoEvents : profile.events.front();
  }
  if (const EventSet* events = profile.FindEvents(name)) return *events;
  if (samples != nullptr && name == facts::Text(profile, facts::kProfileEventSource))
    return *samples;
  std::vector<std::string_view> names;
  names.reserve(profile.events.size());
  std::vector<const EventSet*> partly;
  for (const EventSet& events : profile.events) {
    names.emplace_back(events.kind.name);
    // A probe's name has a path in it, which is tiresome to type again.
    if (events.kind.name.find(':') != std::string::npos &&
        events.kind.name.find(name) != std::string::npos)
      partly.push_back(&events);
  }
  if (partly.size() == 1) return *partly.front();
  if (!partly.empty())
    Fail("'{}' is a part of {} events' names; they are among: {}", name, partly.size(),
         fmt::join(names, ", "));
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
      profile_(copy_ ? copy_.get() : &profile),
      events_(&ChooseEvents(*profile_, source.selection.event)),
      filter_(*profile_, source.selection),
      weight_(kind(), WeightToUse(*profile_, kind(), source.selection.weight), source.selection.to,
              StartOfWeight(*profile_, kind(), source.selection)),
      weighs_waits_((kind().name == kWallEvent && weight_.name() == kWallField) ||
                    (kind().name == waits::kEvent && (weight_.name() == waits::kWaitField ||
                                                      weight_.name() == waits::kReadyField))) {
  if (weight_.name() == waits::kReadyField) delay_field_ = kind().FindField(waits::kWaitField);
  if (weighs_waits_ && kind().name == waits::kEvent) wait_fields_ = EventSpan(kind()).lengths();
}

View View::Counting(const EventSet& events) const {
  View view = *this;
  view.events_ = &events;
  view.weight_ = Weight(events.kind, kCountField);
  view.weighs_waits_ = false;
  view.wait_fields_.clear();
  return view;
}

std::optional<Nanoseconds> View::StartOfWait(const EventBlock& block, size_t row) const {
  if (!weighs_waits_) return std::nullopt;
  return block.times[row] +
         (delay_field_ ? std::max<int64_t>(block.values[*delay_field_][row], 0) : 0);
}

uint64_t View::ClippedWait(const EventBlock& block, size_t row) const {
  const Nanoseconds start = StartOfWait(block, row).value();
  const Nanoseconds to = std::min(start + weight_.Of(block, row), filter_.to());
  return to - std::min(std::max(start, filter_.from()), to);
}

bool View::HasTimeOfWait(const std::vector<size_t>& fields) const {
  return std::ranges::find_first_of(fields, wait_fields_) != fields.end();
}

int64_t View::ValueInRange(const EventBlock& block, size_t field, size_t row) const {
  Nanoseconds end = block.times[row];
  for (const size_t part : wait_fields_) {
    const Nanoseconds start = std::max(end, filter_.from());
    end += std::max<int64_t>(block.values[part][row], 0);
    if (part == field)
      return static_cast<int64_t>(std::max(start, std::min(end, filter_.to())) - start);
  }
  return block.values[field][row];
}

void View::SplitWaits(EventBlock& block, Nanoseconds bin_length, bool both_times) const {
  constexpr size_t kMostRows = 20'000'000;
  if (!weighs_waits_) return;
  const std::vector<size_t> lengths =
      both_times ? wait_fields_ : std::vector{weight_.field().value()};
  EventBlock parts;
  parts.values.resize(block.values.size());
  std::vector<int64_t> values(block.values.size());
  std::vector<Nanoseconds> left(lengths.size());
  for (size_t row = 0; row < block.size(); ++row) {
    Nanoseconds time =
        std::max(both_times ? block.times[row] : StartOfWait(block, row).value(), filter_.from());
    for (size_t i = 0; i < left.size(); ++i)
      left[i] = both_times ? ValueInRange(block, lengths[i], row) : ClippedWait(block, row);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = i == delay_field_ ? kNoNumber : block.values[i][row];
    do {
      const Nanoseconds start = time;
      for (size_t i = 0; i < left.size(); ++i) {
        const Nanoseconds part = std::min(left[i], start - start % bin_length + bin_length - time);
        values[lengths[i]] = static_cast<int64_t>(part);
        left[i] -= part;
        time += part;
      }
      parts.Add({start, block.threads[row], block.stacks[row], block.cpus[row], values});
      if (parts.size() > kMostRows)
        Fail("the waits reach into too many bins of time; make them longer");
      for (size_t i = 0; i < values.size(); ++i) {
        if (kind().fields[i].type == FieldType::kDuration) values[i] = kNoNumber;
      }
    } while (std::ranges::max(left) > 0);
  }
  block = std::move(parts);
}

ScanRequest View::Request(Columns columns, bool both_times) const {
  ScanRequest request = filter_.Request(columns.Add(weight_.columns()));
  if (!weighs_waits_) return request;
  request.lengths = both_times ? wait_fields_ : std::vector{weight_.field().value()};
  if (delay_field_ && !both_times) request.lengths.push_back(*delay_field_);
  request.columns.Add(kTimeColumn);
  for (const size_t field : request.lengths) request.columns.AddField(field);
  const auto reaches = [this, both_times](const EventBlock& block, size_t row) {
    const auto has_time = [&](size_t field) { return ValueInRange(block, field, row) > 0; };
    return block.times[row] >= filter_.from() ||
           (both_times ? std::ranges::any_of(wait_fields_, has_time) : ClippedWait(block, row) > 0);
  };
  request.filters.push_back({{}, [reaches](EventBlock& block) {
                               block.KeepIf([&](size_t row) { return reaches(block, row); });
                             }});
  return request;
}

bool View::empty() const {
  const Scan scan(events(), weighs_waits_ ? Request() : filter_.Request({}));
  std::atomic<bool> none = true;
  scan.Run(scan.workers(), [&](size_t, const EventBlock&) { return none = false; });
  return none;
}

}  // namespace cairn
