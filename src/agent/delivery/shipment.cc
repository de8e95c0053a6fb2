#include "agent/delivery/shipment.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <map>

#include "analysis/transform/frame_choice.h"
#include "base/error.h"
#include "formats/foreign_frames.h"
#include "profile/facts.h"
#include "profile/scan.h"
#include "profile/waits.h"

namespace cairn {

Shipment::Shipment(Profile segment) : profile_(std::move(segment)) {
  if (!profile_.warnings.empty()) Fail("{}", profile_.warnings.front());
  span_ = {facts::Number(profile_, facts::kStarted).value_or(0), profile_.Duration()};
  const std::vector<StackId> shown = HasRuntimeFrames(profile_)
                                         ? KeepChosenFrames(profile_, FrameChoice::kMixed)
                                         : std::vector<StackId>();
  std::map<std::tuple<ProcessId, bool, ThreadId, StackId>, Row> sums;
  for (const EventSet& events : profile_.events) {
    const bool is_off_cpu = events.kind.name == waits::kSampledEvent;
    const auto time = events.kind.FindField(is_off_cpu ? waits::kWaitField : kPeriodField);
    const auto count = events.kind.FindField(kCountField);
    if (!time) Fail("it is not one of the agent's");
    Scan(events, {.columns = Columns::All()}).ForEachRow([&](const EventBlock& block, size_t at) {
      const ThreadId thread = block.threads[at];
      const Row one{is_off_cpu,
                    profile_.threads[thread].process,
                    thread,
                    shown.empty() ? block.stacks[at] : shown[block.stacks[at]],
                    count ? std::max<int64_t>(block.values[*count][at], 1) : 1,
                    block.values[*time][at]};
      if (!is_off_cpu) period_ = one.nanoseconds / one.count;
      const auto [sum, added] = sums.try_emplace({one.process, is_off_cpu, thread, one.stack}, one);
      if (added) return;
      sum->second.count += one.count;
      sum->second.nanoseconds += one.nanoseconds;
    });
  }
  for (const auto& [key, row] : sums) rows_.push_back(row);
}

std::vector<Shipment::Place> Shipment::PlacesOf(StackId stack, size_t most_lines) const {
  std::vector<Place> places;
  for (; stack >= kFirstStack; stack = profile_.stacks[stack].caller)
    places.emplace_back(profile_.stacks[stack].frame);
  if (IsBroken(static_cast<StackEnd>(stack))) places.emplace_back(kBrokenMarker);
  if (places.empty()) places.emplace_back(kNoStackMarker);

  const auto end_within = [&](auto place, const auto& end, size_t room) {
    for (; place != end; ++place) {
      const FrameId* frame = std::get_if<FrameId>(&*place);
      const size_t lines = frame != nullptr ? profile_.LinesOf(*frame).size() : 1;
      if (lines > room) break;
      room -= lines;
    }
    return place;
  };
  if (end_within(places.begin(), places.end(), most_lines) == places.end()) return places;
  const size_t half = (most_lines - 1) / 2;
  const auto gap = places.erase(end_within(places.begin(), places.end(), half),
                                end_within(places.rbegin(), places.rend(), half).base());
  places.emplace(gap, std::string_view("[frames left out]"));
  return places;
}

std::string Shipment::IdOf(const Row& first, size_t count) const {
  const std::string text = fmt::format("{} {} {} {}", facts::Text(profile_, facts::kHost),
                                       span_.start, &first - rows_.data(), count);
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return {reinterpret_cast<const char*>(&hash), sizeof hash};
}

uint64_t CountSamples(std::span<const Shipment::Row> rows) {
  uint64_t count = 0;
  for (const Shipment::Row& row : rows) count += row.count;
  return count;
}

}  // namespace cairn
