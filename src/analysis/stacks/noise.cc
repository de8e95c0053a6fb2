#include "analysis/stacks/noise.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

namespace cairn {
namespace {

constexpr int kMostDegrees = 400;

// The chance that t lies within tan(angle) * sqrt(degrees) of zero, by its finite series.
double ChanceWithin(double angle, int degrees) {
  const bool is_odd = degrees % 2 == 1;
  const double cosine = std::cos(angle);
  double term = is_odd ? cosine : 1;
  double sum = 0;
  for (int power = is_odd ? 1 : 0; power < degrees; power += 2) {
    sum += term;
    term *= cosine * cosine * (power + 1) / (power + 2);
  }
  sum *= std::sin(angle);
  return is_odd ? (angle + sum) * 2 / std::numbers::pi : sum;
}

double MeanOf(const Spread& figure, SideOfTest side) {
  return figure.sum / static_cast<double>(side.runs);
}

// The squared distances of the recordings from their mean, less what sampling explains.
double ExcessOf(const Spread& figure, SideOfTest side) {
  const auto runs = static_cast<double>(side.runs);
  return figure.squares - figure.sum * figure.sum / runs - figure.sampling * (runs - 1) / runs;
}

}  // namespace

double StudentLimit(double chance, int degrees) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < 60; ++step) {
    const double middle = (low + high) / 2;
    (1 - ChanceWithin(middle, degrees) > chance ? low : high) = middle;
  }
  return std::tan(high) * std::sqrt(degrees);
}

// A figure varies for two reasons. Sampling is known, as for a Poisson count. Runs also differ, by
// a share of the figure that only several recordings can show, and those only roughly. So the more
// of the variance that is, the fewer degrees of freedom it has (Satterthwaite). The chance of a
// false alarm is shared among all figures (Bonferroni).
std::vector<double> MarginsOf(std::span<const std::pair<Spread, Spread>> figures, SideOfTest before,
                              SideOfTest after) {
  constexpr double kFalseAlarms = 0.05;
  constexpr double kFewestEvents = 8;  // With fewer, no change can be beyond noise.
  const auto old_runs = static_cast<double>(before.runs);
  const auto new_runs = static_cast<double>(after.runs);
  const double old_events = old_runs / before.event_weight;
  const double new_events = new_runs / after.event_weight;
  const double spare_runs = old_runs + new_runs - 2;
  // Each gives a part of the variance between runs, as a share of the squared mean.
  const auto excess_of = [&](const Spread& old, const Spread& fresh) {
    return std::pair(ExcessOf(old, before) + ExcessOf(fresh, after),
                     (old_runs - 1) * std::pow(MeanOf(old, before), 2) +
                         (new_runs - 1) * std::pow(MeanOf(fresh, after), 2));
  };
  const auto share = [](std::pair<double, double> parts) {
    return parts.second > 0 ? std::max(parts.first / parts.second, 0.0) : 0;
  };
  double tests = 0;
  std::pair<double, double> common;
  for (const auto& [old, fresh] : figures) {
    tests +=
        old.sum / before.event_weight + fresh.sum / after.event_weight >= kFewestEvents ? 1 : 0;
    const auto [excess, scale] = excess_of(old, fresh);
    common = {common.first + excess, common.second + scale};
  }
  std::map<int, double> limits;
  std::vector<double> margins;
  for (const auto& [old, fresh] : figures) {
    // A side that has no events of a figure is not free of noise: with no change, it has this mean.
    const double mean = (MeanOf(old, before) * old_events + MeanOf(fresh, after) * new_events) /
                        (old_events + new_events);
    const auto sampling_of = [&](const Spread& figure, SideOfTest side) {
      const auto runs = static_cast<double>(side.runs);
      const double one_more = side.event_weight * side.event_weight;
      return (std::max(figure.sampling, mean * runs * side.event_weight) + one_more) /
             (runs * runs);
    };
    const double between = std::max(share(excess_of(old, fresh)), share(common)) *
                           (std::pow(MeanOf(old, before), 2) / old_runs +
                            std::pow(MeanOf(fresh, after), 2) / new_runs);
    const double variance = sampling_of(old, before) + sampling_of(fresh, after) + between;
    const double degrees =
        between > 0 ? spare_runs * std::pow(variance / between, 2) : kMostDegrees;
    const auto [limit, is_new] =
        limits.try_emplace(static_cast<int>(std::min<double>(degrees, kMostDegrees)));
    if (is_new) limit->second = StudentLimit(kFalseAlarms / std::max(tests, 1.0), limit->first);
    margins.push_back(limit->second * std::sqrt(variance));
  }
  return margins;
}

}  // namespace cairn
