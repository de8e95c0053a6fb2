#include "analysis/time/timeline.h"

#include <algorithm>
#include <cmath>

namespace cairn {
namespace {

// Bursts are found in this many steps of the range,
constexpr uint64_t kSteps = 240;
// unless that leaves a step with room for fewer samples than this.
constexpr uint64_t kLeastSamplesPerStep = 10;
// A step is busy if it has this share of the thread's busiest.
constexpr uint64_t kBusyPercent = 30;
// A pause of this share of the range does not end a burst.
constexpr uint64_t kPausePercent = 2;
// A burst has at least this share of its thread's weight.
constexpr uint64_t kLeastPercent = 1;

uint64_t Scale(uint64_t value, uint64_t numerator, uint64_t denominator) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(value) * numerator / denominator);
}

// Cuts a range of time into equal bins.
struct Grid {
  Nanoseconds from = 0;
  Nanoseconds length = 1;
  uint64_t count = 1;

  uint64_t BinOf(Nanoseconds time) const {
    return std::min(Scale(time - from, count, length), count - 1);
  }

  // Shares a weight out among the bins from `start` to `end`: add(bin, start, end, share).
  void Spread(Nanoseconds start, Nanoseconds end, uint64_t weight, auto add) const {
    const uint64_t last = BinOf(end);
    for (uint64_t bin = BinOf(start); bin < last && start < end; ++bin) {
      const Nanoseconds edge = std::clamp(from + Scale(length, bin + 1, count), start, end);
      const uint64_t share = Scale(weight, edge - start, end - start);
      add(bin, start, edge, share);
      weight -= share;
      start = edge;
    }
    add(last, start, end, weight);
  }
};

struct Track {
  Nanoseconds latest = 0;
  uint64_t latest_step = UINT64_MAX;
  std::vector<Burst> steps;  // Only those with events, cut to their first and last.
};

// Samples of a steady load come at random, so some stretches have few of them by chance.
bool IsChanceLull(const Burst& before, const Burst& after, uint64_t between, Nanoseconds period) {
  constexpr double kDeviations = 4;
  const auto busy =
      static_cast<double>(before.to - before.from + after.to - after.from + 2 * period);
  const double share = std::min(static_cast<double>(before.weight + after.weight) / busy, 1.0);
  const auto gap = static_cast<double>(after.from - before.to);
  const double deviation = std::sqrt(gap * static_cast<double>(period) * share * (1 - share));
  return static_cast<double>(between) >= share * gap - kDeviations * deviation;
}

// `period` is zero unless the weights are the CPU time of samples.
std::vector<Burst> FindBursts(const std::vector<Burst>& steps, uint64_t total, Nanoseconds pause,
                              Nanoseconds spacing, Nanoseconds period) {
  const uint64_t busy =
      Scale(std::ranges::max(steps, {}, &Burst::weight).weight, kBusyPercent, 100);
  // A burst's first and last steps may be only partly busy.
  const auto touches = [&](size_t earlier, size_t beside) {
    return steps[beside].weight >= busy && steps[earlier + 1].from - steps[earlier].to <= spacing;
  };
  std::vector<Burst> bursts;
  std::vector<uint64_t> lulls;  // The weight between each burst and the one before.
  uint64_t between = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    between += steps[i].weight;
    const bool beside_busy =
        (i > 0 && touches(i - 1, i - 1)) || (i + 1 < steps.size() && touches(i, i + 1));
    if (steps[i].weight < busy && !beside_busy) continue;
    if (bursts.empty() || steps[i].from - bursts.back().to > pause) {
      bursts.push_back(steps[i]);
      lulls.push_back(between - steps[i].weight);
    } else {
      bursts.back() = {bursts.back().from, steps[i].to, bursts.back().weight + between};
    }
    between = 0;
  }
  // A longer burst has a truer share, so each that is joined is tried again with the one before.
  for (size_t i = 1; i < bursts.size() && period != 0; ++i) {
    for (; i > 0 && IsChanceLull(bursts[i - 1], bursts[i], lulls[i], period); --i) {
      bursts[i - 1] = {bursts[i - 1].from, bursts[i].to,
                       bursts[i - 1].weight + lulls[i] + bursts[i].weight};
      bursts.erase(bursts.begin() + static_cast<ptrdiff_t>(i));
      lulls.erase(lulls.begin() + static_cast<ptrdiff_t>(i));
    }
  }
  std::erase_if(
      bursts, [&](const Burst& burst) { return burst.weight < Scale(total, kLeastPercent, 100); });
  for (Burst& burst : bursts) {
    const Nanoseconds unit = pause < 2 * kMillisecond ? kMicrosecond : kMillisecond;
    burst.from -= burst.from % unit;
    burst.to += unit - burst.to % unit;
  }
  return bursts;
}

// The CPU time of a typical sample; zero for other events.
Nanoseconds SamplePeriod(const View& view) {
  const std::optional<size_t> cpu = CpuFieldOf(view.kind());
  if (view.kind().name != kProfileEvent || !cpu) return 0;
  constexpr size_t kLookedAt = 1000;
  std::vector<Nanoseconds> periods;
  Scan(view.events(), {{FieldColumn(*cpu)}}).Run(1, [&](size_t, const EventBlock& block) {
    for (size_t row = 0; row < block.size() && periods.size() < kLookedAt; ++row) {
      if (block.values[*cpu][row] > 0) periods.push_back(block.values[*cpu][row]);
    }
    return periods.size() < kLookedAt;
  });
  std::ranges::sort(periods);
  return periods.empty() ? 0 : std::min(periods[periods.size() / 2], kSecond);
}

}  // namespace

Timeline::Timeline(const View& view, size_t bin_count)
    : from(view.filter().from()),
      to(std::max(from, std::min(view.filter().to(), view.profile().Duration()))),
      is_cpu(view.weight().name() == kCpuField) {
  const Profile& profile = view.profile();
  const Nanoseconds length = std::max<Nanoseconds>(to - from, 1);
  const Nanoseconds period = SamplePeriod(view);
  const Grid bins{from, length, bin_count};
  const Grid steps{from, length,
                   std::clamp<uint64_t>(length / (period * kLeastSamplesPerStep + 1), 1, kSteps)};
  std::vector<ThreadActivity> threads(profile.threads.size());
  std::vector<Track> tracks(threads.size(), {from});
  OrderedScan scan(view.events(), view.Request({kThreadColumn}));
  scan.ForEachRow([&](const EventBlock& block, size_t row) {
    const uint64_t amount = view.WeightOf(block, row);
    if (amount == 0) return;
    const std::optional<Nanoseconds> wait = view.StartOfWait(block, row);
    const Nanoseconds time = std::max(wait.value_or(block.times[row]), from) + (wait ? amount : 0);
    ThreadActivity& thread = threads[block.threads[row]];
    Track& track = tracks[block.threads[row]];
    const Nanoseconds start =
        time - (wait ? amount : (is_cpu ? std::min(amount, time - track.latest) : 0));
    track.latest = time;
    thread.weight += amount;
    thread.bins.resize(bin_count);
    bins.Spread(start, time, amount, [&](uint64_t bin, Nanoseconds, Nanoseconds, uint64_t share) {
      thread.bins[bin] += share;
    });
    // A burst of samples starts at its first sample.
    steps.Spread(amount <= 2 * period ? time : start, time, amount,
                 [&](uint64_t step, Nanoseconds first, Nanoseconds last, uint64_t share) {
                   if (std::exchange(track.latest_step, step) != step)
                     track.steps.push_back({first});
                   track.steps.back().to = last;
                   track.steps.back().weight += share;
                 });
  });

  processes.resize(profile.processes.size());
  const Nanoseconds spacing = period != 0 ? 2 * period : length / steps.count;
  const Nanoseconds pause = std::max(Scale(length, kPausePercent, 100), 2 * spacing);
  for (ThreadId id = 0; id < threads.size(); ++id) {
    ThreadActivity& thread = threads[id];
    if (thread.weight == 0) continue;
    thread.id = id;
    thread.bursts =
        FindBursts(tracks[id].steps, thread.weight, pause, spacing, is_cpu ? period : 0);
    ProcessActivity& process = processes[profile.threads[id].process];
    process.id = profile.threads[id].process;
    process.weight += thread.weight;
    process.bins.resize(bin_count);
    std::ranges::transform(process.bins, thread.bins, process.bins.begin(), std::plus());
    weight += thread.weight;
    process.threads.push_back(std::move(thread));
  }
  std::erase_if(processes, [](const ProcessActivity& process) { return process.weight == 0; });
  std::ranges::stable_sort(processes, std::greater(), &Activity::weight);
  for (ProcessActivity& process : processes) {
    std::ranges::stable_sort(process.threads, std::greater(), &Activity::weight);
  }
}

Selection PreferCpuTime(const Profile& profile, Selection selection) {
  if (selection.weight.empty() && CpuFieldOf(ChooseEvents(profile, selection.event).kind)) {
    selection.weight = kCpuField;
  }
  return selection;
}

}  // namespace cairn
