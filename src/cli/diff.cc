#include <fmt/format.h>

#include <ranges>

#include "analysis/stacks/difference.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/reading_command.h"

namespace cairn {
namespace {

int64_t Growth(const Change& change, const Weight& weight) {
  return static_cast<int64_t>(weight.Shown(change.after) - weight.Shown(change.before));
}

std::string GrowthText(const Change& change, const Weight& weight) {
  const int64_t growth = Growth(change, weight);
  return growth == 0 ? "0" : (growth > 0 ? "+" + WithCommas(growth) : "-" + WithCommas(-growth));
}

Json ToJson(const Change& change, const Weight& weight) {
  return Json::Object({{"old", weight.Shown(change.before)},
                       {"new", weight.Shown(change.after)},
                       {"change", Growth(change, weight)}});
}

// The CPU time that the first sample stands for, if the events are such samples.
std::optional<int64_t> FirstPeriodOf(const View& view) {
  const std::optional<size_t> period = view.kind().FindField(kPeriodField);
  if (!period || period != CpuFieldOf(view.kind()) || view.empty()) return std::nullopt;
  EventBlock block;
  const std::optional<size_t> count = view.kind().FindField(kCountField);
  OrderedScan(view.events(), {.columns = Columns().AddField(period).AddField(count)}).Next(block);
  return block.values[*period][0] / (count ? std::max<int64_t>(block.values[*count][0], 1) : 1);
}

// Counts of samples mean little side by side unless each stands for the same time.
bool HaveOtherRates(const View& before, const View& after) {
  const std::optional<int64_t> first = FirstPeriodOf(before);
  const std::optional<int64_t> second = FirstPeriodOf(after);
  return first && second && first != second;
}

void WarnOfOtherLengths(const View& before, const View& after) {
  const auto seconds_of = [](const View& view) {
    const Nanoseconds end = std::min(view.filter().to(), view.profile().Duration());
    return InUnits(end - std::min(end, view.filter().from()), kSecond);
  };
  constexpr double kLeastRatio = 0.98;
  const auto [shorter, longer] = std::minmax({seconds_of(before), seconds_of(after)});
  if (shorter >= kLeastRatio * longer) return;
  Warn(fmt::format("OLD covers {:.1f} s and NEW {:.1f} s; --normalize compares their shares",
                   seconds_of(before), seconds_of(after)));
}

class Diff : public ReadingCommand {
  void DeclareFile(Arguments& arguments, std::string& path) override {
    path.clear();
    arguments.Text({"OLD", "", "The earlier recording"}, path);
    arguments.Text({"NEW", "", "The later recording; by default OLD again, for another range"},
                   new_path_);
  }

  void CheckUsage() const override {
    if (path().empty() || (new_path_.empty() && !new_from_ && !new_to_))
      throw UsageError("diff needs two recordings, OLD and NEW, or one and --new-from");
  }

  void DeclareOwn(Arguments& arguments) override {
    arguments.Time(
        {"--new-from", "TIME", "Give NEW a range of its own; --from and --to are then OLD's"},
        new_from_);
    arguments.Time({"--new-to", "TIME", "The end of that range"}, new_to_);
    arguments.Flag("--normalize", "Scale OLD to the total of NEW, to compare shares", normalize_);
    arguments.Number({"--limit", "N", "List this many of each; by default 15, or all in JSON"}, 1,
                     UINT32_MAX, limit_);
  }

  TimeRange NewRange() const {
    if (!new_from_ && !new_to_) return AskedRange();
    return {new_from_.value_or(Moment()), new_to_.value_or(Moment{kEndOfTime})};
  }

  void Present(const Profile& old_profile, Output& out) override {
    const View before = Select(old_profile);
    const Profile new_profile = Open(new_path_.empty() ? path() : new_path_, NewRange());
    const View after = Select(new_profile);
    if ((new_from_ || new_to_) && !normalize_) WarnOfOtherLengths(before, after);
    if (before.weight().name() != after.weight().name()) {
      Fail("OLD is weighed by {} and NEW by {}; --weight chooses one for both",
           before.weight().name(), after.weight().name());
    }
    if (before.kind().name != after.kind().name) {
      Warn(fmt::format("comparing {} events with {} events; --event chooses one kind",
                       before.kind().name, after.kind().name));
    } else if (!normalize_ && after.weight().name() == kCountField &&
               HaveOtherRates(before, after)) {
      Warn("the recordings were sampled at different rates; compare them with --weight cpu");
    }
    const Difference difference(WeightedPaths(before), WeightedPaths(after), normalize_);
    constexpr size_t kDefaultLimit = 15;
    if (limit_ == 0) limit_ = json_ ? UINT32_MAX : kDefaultLimit;
    return json_ ? PrintJson(after, difference, out) : PrintText(after.weight(), difference, out);
  }

  void PrintJson(const View& view, const Difference& difference, Output& out) const {
    const Weight& weight = view.weight();
    Json functions = Json::Array();
    for (const auto& function : difference.functions() | std::views::take(limit_)) {
      functions.Push(Json::Object({{"function", function.name},
                                   {"module", function.module},
                                   {"self", ToJson(function.self, weight)},
                                   {"total", ToJson(function.total, weight)}}));
    }
    JsonList stacks(Json::Document({{"event", view.kind().name},
                                    {"unit", weight.unit()},
                                    {"total", ToJson(difference.total(), weight)},
                                    {"functions", functions}}),
                    "stacks", out);
    for (const auto& [stack, change] : difference.stacks() | std::views::take(limit_)) {
      Json names = Json::Array();
      for (const std::string& name : difference.NamesOf(stack)) names.Push(name);
      stacks.Push(ToJson(change, weight).Set("stack", names));
    }
    stacks.Finish();
  }

  void PrintText(const Weight& weight, const Difference& difference, Output& out) const {
    const auto cells = [&](const Change& change) {
      return std::vector{WithCommas(weight.Shown(change.before)),
                         WithCommas(weight.Shown(change.after)), GrowthText(change, weight)};
    };
    const Change& total = difference.total();
    const std::vector<std::string> totals = cells(total);
    out.Line(fmt::format(
        "{} {} before, {} after: {}{}", totals[0], weight.unit(), totals[1], totals[2],
        total.before == 0 ? ""
                          : fmt::format(" ({:+.1f}%)", Percent(total.after, total.before) - 100)));
    std::vector<std::vector<std::string>> lines = {
        {"Old self", "New self", "Change", "With callees", "Function"}};
    for (const auto& function : difference.functions() | std::views::take(limit_)) {
      if (function.self.size() == 0 && function.total.size() == 0) break;
      lines.push_back(cells(function.self));
      lines.back().push_back(GrowthText(function.total, weight));
      lines.back().push_back(function.has_namesake
                                 ? Difference::WithFile(function.name, function.module)
                                 : function.name);
    }
    out.Line();
    out.Columns(lines);
    lines = {{"Old", "New", "Change", "Stack, innermost first"}};
    for (const auto& [stack, change] : difference.stacks() | std::views::take(limit_)) {
      if (change.size() == 0) break;
      const std::vector<std::string> names = difference.NamesOf(stack);
      lines.push_back(cells(change));
      lines.back().push_back(fmt::format("{}", fmt::join(names.rbegin(), names.rend(), " ← ")));
    }
    out.Line();
    out.Columns(lines);
  }

  std::string new_path_;
  std::optional<Moment> new_from_;
  std::optional<Moment> new_to_;
  bool normalize_ = false;
  uint64_t limit_ = 0;
};

const Registered<Diff> kDiffEntry("diff", "What grew and shrank between two recordings");

}  // namespace
}  // namespace cairn
