#include "cli/diff_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <ranges>

#include "base/text.h"

namespace cairn {
namespace {

Json ChangeJson(const Change& change, const Weight& weight) {
  const int64_t growth = weight.Shown(change.after) - weight.Shown(change.before);
  const auto bound = [&](double side) {
    const double margin = change.margin / static_cast<double>(weight.divisor());
    return std::isinf(margin) ? Json() : Json(static_cast<double>(growth) + side * margin);
  };
  return Json::Object({{"old", weight.Shown(change.before)},
                       {"new", weight.Shown(change.after)},
                       {"change", growth},
                       {"low", bound(-1)},
                       {"high", bound(1)},
                       {"beyond_noise", change.IsBeyondNoise()}});
}

constexpr std::array<std::string_view, 3> kVerdicts = {"beyond noise", "within noise",
                                                       "cannot be matched"};
using RowsByVerdict = std::map<std::string_view, std::vector<std::vector<std::string>>>;

void PrintLists(const std::vector<std::string>& heading, RowsByVerdict rows, Output& out) {
  for (const std::string_view verdict : kVerdicts) {
    std::vector<std::vector<std::string>>& lines = rows[verdict];
    if (lines.empty()) continue;
    lines.insert(lines.begin(), heading);
    lines.front().back() += fmt::format(": {}", verdict);
    out.Line();
    out.Columns(lines);
  }
}

}  // namespace

std::string_view VerdictOn(const Change& change) {
  if (!change.IsMatched()) return kVerdicts[2];
  return change.IsBeyondNoise() ? kVerdicts[0] : kVerdicts[1];
}

std::string ChangeText(const Change& change, const Weight& weight) {
  return fmt::format("{}{} ±{}", change.after > change.before ? "+" : "",
                     weight.Text(change.after - change.before),
                     std::isinf(change.margin)
                         ? "?"
                         : weight.Text(static_cast<uint64_t>(std::min(change.margin, 9e18))));
}

void PrintDifferenceAsJson(const Difference& difference, const Weight& weight, size_t limit,
                           Json document, Output& out) {
  Json functions = Json::Array();
  for (const auto& function : difference.functions() | std::views::take(limit)) {
    functions.Push(Json::Object({{"function", function.name},
                                 {"module", function.module},
                                 {"beyond_noise", function.IsBeyondNoise()},
                                 {"self", ChangeJson(function.self, weight)},
                                 {"total", ChangeJson(function.total, weight)}}));
  }
  document.Set("unit", weight.unit())
      .Set("total", ChangeJson(difference.total(), weight))
      .Set("functions", functions);
  JsonList stacks(document, "stacks", out);
  for (const auto& [stack, change] : difference.stacks() | std::views::take(limit)) {
    Json names = Json::Array();
    for (const std::string& name : difference.NamesOf(stack)) names.Push(name);
    stacks.Push(ChangeJson(change, weight).Set("stack", names));
  }
  stacks.Finish();
}

void PrintDifference(const Difference& difference, const Weight& weight, size_t limit,
                     Output& out) {
  const Change& total = difference.total();
  out.Prose(fmt::format(
      "{} before, {} after: {}{}, which is {}", weight.Labelled(total.before),
      weight.Text(total.after), ChangeText(total, weight),
      total.before == 0 ? "" : fmt::format(" ({:+.1f}%)", Percent(total.after, total.before) - 100),
      VerdictOn(total)));
  if (std::ranges::none_of(difference.functions(), &Difference::FunctionChange::IsBeyondNoise))
    out.Prose(fmt::format(
        "No function {}has changed beyond noise. More samples would show smaller changes.",
        difference.rebuilt_modules().empty() ? "" : "with a name "));
  const auto cells = [&](const Change& change) {
    return std::vector{weight.Text(change.before), weight.Text(change.after),
                       ChangeText(change, weight)};
  };
  RowsByVerdict rows;
  for (const auto& function : difference.functions() | std::views::take(limit)) {
    if (function.self.size() == 0 && function.total.size() == 0) break;
    std::vector<std::string>& row =
        rows[VerdictOn(function.self.IsBeyondNoise() ? function.self : function.total)]
            .emplace_back(cells(function.self));
    row.push_back(ChangeText(function.total, weight));
    row.push_back(function.has_namesake ? Difference::WithFile(function.name, function.module)
                                        : function.name);
  }
  PrintLists({"Old self", "New self", "Change", "With callees", "Function"},
             std::exchange(rows, {}), out);
  for (const auto& [stack, change] : difference.stacks() | std::views::take(limit)) {
    if (change.size() == 0) break;
    const std::vector<std::string> names = difference.NamesOf(stack);
    rows[VerdictOn(change)]
        .emplace_back(cells(change))
        .push_back(fmt::format("{}", fmt::join(names.rbegin(), names.rend(), " ← ")));
  }
  PrintLists({"Old", "New", "Change", "Stack, innermost first"}, rows, out);
}

}  // namespace cairn
