#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <queue>
#include <ranges>

#include "analysis/query/field_text.h"
#include "analysis/query/group_tree.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/reading_command.h"
#include "profile/waits.h"

namespace cairn {
namespace {

using GroupId = GroupTree::GroupId;
using Scope = GroupTree::Scope;

std::vector<std::string> SplitAtCommas(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    for (const auto name : absl::StrSplit(list, ',', absl::SkipEmpty())) names.emplace_back(name);
  }
  return names;
}

// A spreadsheet would take text that starts with one of these for a formula.
std::string CsvText(std::string_view name) {
  const std::string text = ValidUtf8(Printable(name));
  const size_t first = text.find_first_not_of(' ');
  const bool formula = first != std::string::npos &&
                       std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  std::string cell = formula ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell.find_first_of("\",;") != std::string::npos ? '"' + cell + '"' : cell;
}

std::string CsvValue(const TableTotals::Value& value) {
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? fmt::format("{:.2f}", *real) : std::to_string(std::get<int64_t>(value));
}

// People get all times in milliseconds.
std::string ValueText(const TableTotals::Value& value, std::string_view unit) {
  if (unit == "ns" || unit == "us") {
    const double amount =
        std::visit([](auto number) { return static_cast<double>(number); }, value);
    return MillisecondsNumber(std::llround(std::min(amount * (unit == "us" ? 1000 : 1), 9e18)));
  }
  const auto* number = std::get_if<int64_t>(&value);
  return number != nullptr ? SignedWithCommas(*number) : CsvValue(value);
}

std::string ColumnTitle(const std::string& name, std::string_view unit) {
  if (unit == "ns" || unit == "us") return name + " (ms)";
  return unit == "bytes" ? name + " (bytes)" : name;
}

// How many of each group's children to print. The heaviest come first, but never out of order.
absl::flat_hash_map<GroupId, uint32_t> ChooseGroups(GroupTree& table, size_t budget) {
  absl::flat_hash_map<GroupId, uint32_t> shown;
  std::priority_queue<std::tuple<uint64_t, uint32_t, GroupId>> next;
  const auto offer = [&](GroupId parent) {
    const GroupTree::Groups children = table.ChildrenOf(parent);
    if (shown[parent] == children.size()) return;
    const GroupId child = children[shown[parent]];
    next.emplace(table.WeightOf(child), table.FirstOf(child), child);
  };
  for (offer(GroupTree::kRoot); budget > 0 && !next.empty(); --budget) {
    const GroupId group = std::get<2>(next.top());
    next.pop();
    ++shown[table.ParentOf(group)];
    offer(table.ParentOf(group));
    offer(group);
  }
  return shown;
}

class Table : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.List(
        {"--by", "COLUMNS",
         "Group by these, in order: process, process_name, pid, parent, command_line, "
         "cgroup, container, thread, thread_name, tid, cpu, time, time:LENGTH, module, function, "
         "line, address, stack, lock, tag:KEY, or a field of the event"},
        by_);
    arguments.List({"--columns", "COLUMNS",
                    "Totals to show: count, weight, percent, self, min, mean, max, or such as "
                    "sum:FIELD and p99:FIELD"},
                   columns_);
    arguments.Text({"--sort", "COLUMN", "Sort by a total, downwards, or by a key, upwards"}, sort_);
    arguments.Flag("--reverse", "Sort the other way", request_.reverse);
    arguments.Number(
        {"--limit", "N", "Print this many rows; by default 60, or all in JSON and CSV"}, 1,
        UINT32_MAX, limit_);
    arguments.Flag("--csv", "Print CSV", csv_);
  }

  // Only switches have locks.
  std::string UsualEvents(const Profile& profile) const override {
    const bool by_lock = std::ranges::count(SplitAtCommas(by_), waits::kLockField) > 0;
    const bool needs_switches =
        by_lock && !ChooseEvents(profile, "").kind.FindField(waits::kLockField);
    return needs_switches && profile.FindEvents(waits::kEvent) != nullptr
               ? std::string(waits::kEvent)
               : "";
  }

  std::string_view WrittenFormat() const override {
    return csv_ ? "csv" : ReadingCommand::WrittenFormat();
  }
  bool TakesNegativeWeights() const override { return true; }

  void Present(const Profile& profile, Output& out) override {
    if (csv_ && json_) throw UsageError("give --csv or --json, not both");
    const View view = Select(profile);
    request_.by = SplitAtCommas(by_);
    if (!request_.by.empty() && request_.by.front().starts_with("time:"))
      request_.sort = request_.by.front();
    if (!sort_.empty()) request_.sort = sort_;
    if (!columns_.empty()) {
      request_.columns = SplitAtCommas(columns_);
    } else if (!json_ && !csv_ && view.weight().name() == kCountField) {
      request_.columns = {"count", "percent"};
    } else {
      request_.columns = {"count", "weight", "percent", "min", "mean", "max"};
    }
    CallPaths paths(profile);
    GroupTree table(view, paths, request_);
    if (!table.HasSelf() && std::ranges::count(request_.columns, "self") > 0) {
      Warn(fmt::format("only functions have a self weight{}; add stack or function to --by",
                       json_ || csv_ ? ", so this column repeats the weight" : ""));
    }
    if (!json_ && !csv_) return PrintText(view, table, out);
    std::vector<GroupId> rows = table.Rows();
    if (limit_ != 0 && limit_ < rows.size()) rows.resize(limit_);
    return csv_ ? PrintCsv(table, rows, out) : PrintJson(view, table, rows, out);
  }

  void PrintCsv(GroupTree& table, const std::vector<GroupId>& rows, Output& out) const {
    std::vector<std::string> cells;
    for (const TableKey& key : table.keys()) cells.push_back(CsvText(key.name));
    for (const std::string& column : request_.columns) cells.push_back(CsvText(column));
    out.Prose(fmt::format("{}", fmt::join(cells, ",")));
    for (const GroupId row : rows) {
      cells = table.LabelsTo(row);
      for (size_t i = 0; i < cells.size(); ++i) {
        if (!table.keys()[i].is_number) cells[i] = CsvText(cells[i]);
      }
      for (size_t i = 0; i < request_.columns.size(); ++i) {
        cells.push_back(CsvValue(table.ValueOf(row, i, GroupTree::kRoot, Scope::kOwn)));
      }
      out.Prose(fmt::format("{}", fmt::join(cells, ",")));
    }
  }

  void PrintJson(const View& view, GroupTree& table, const std::vector<GroupId>& rows,
                 Output& out) const {
    const int64_t total = view.weight().Shown(table.WeightOf(GroupTree::kRoot));
    JsonList list(
        Json::Document(
            {{"event", view.kind().name}, {"total", total}, {"unit", view.weight().unit()}}),
        "rows", out);
    for (const GroupId row : rows) {
      Json object = Json::Object();
      const std::vector<std::string> keys = table.LabelsTo(row);
      for (size_t i = 0; i < keys.size(); ++i) {
        const TableKey& key = table.keys()[i];
        int64_t number = 0;
        const Json amount = absl::SimpleAtoi(keys[i], &number) ? Json(number) : Json();
        const Json value = key.time_step > 1 ? Json(std::stod(keys[i])) : amount;
        object.Set(key.name, key.is_number ? value : Json(keys[i]));
      }
      for (size_t i = 0; i < request_.columns.size(); ++i) {
        object.Set(request_.columns[i],
                   std::visit([](auto value) { return Json(value); },
                              table.ValueOf(row, i, GroupTree::kRoot, Scope::kOwn)));
      }
      list.Push(object);
    }
    list.Finish();
  }

  void PrintText(const View& view, GroupTree& table, Output& out) const {
    constexpr size_t kDefaultLimit = 60;
    const auto shown = ChooseGroups(table, limit_ != 0 ? limit_ : kDefaultLimit);
    std::vector<std::vector<std::string>> lines(1);
    for (size_t i = 0; i < request_.columns.size(); ++i)
      lines[0].push_back(ColumnTitle(request_.columns[i], table.UnitOf(i)));
    lines[0].push_back(fmt::format("{}", fmt::join(request_.by, " › ")));
    struct Pending {
      GroupId group;
      std::string first_prefix;
      std::string prefix;
    };
    for (std::vector<Pending> pending = {{GroupTree::kRoot}}; !pending.empty();) {
      const auto [group, first_prefix, prefix] = std::move(pending.back());
      pending.pop_back();
      const bool is_root = group == GroupTree::kRoot;
      if (!is_root) {
        std::vector<std::string>& cells = lines.emplace_back();
        for (size_t i = 0; i < request_.columns.size(); ++i) {
          cells.push_back(ValueText(table.ValueOf(group, i), table.UnitOf(i)));
        }
        const TableKey& key = table.keys()[table.LevelOf(group)];
        const std::optional<size_t> field = FieldOfKey(view.kind(), key.name);
        cells.push_back(
            first_prefix +
            (field && key.is_number
                 ? LabelledFieldText(view.profile(), view.kind().fields[*field].type,
                                     table.KeyOf(group))
                 : table.LabelOf(group) +
                       (key.column != kTimeColumn ? "" : (key.time_step > 1 ? " s" : " ns"))));
      }
      const auto children = table.ChildrenOf(group) | std::views::take(shown.at(group));
      for (const GroupId child : std::views::reverse(children)) {
        // Within a stack, only a branch indents.
        const bool flush =
            is_root || (children.size() == 1 && table.LevelOf(child) == table.LevelOf(group));
        const bool last = child == children.back();
        pending.push_back({child, prefix + (flush ? "" : (last ? "└ " : "├ ")),
                           prefix + (flush ? "" : (last ? "  " : "│ "))});
      }
    }
    out.Line(Describe(view, table.WeightOf(GroupTree::kRoot)));
    // What tells command lines apart is often at their end.
    const auto is_command = [](const TableKey& key) { return key.name.ends_with("command_line"); };
    out.Columns(lines, /*whole=*/std::ranges::any_of(table.keys(), is_command));
    if (const size_t hidden = table.CountGroups() + 1 - lines.size(); hidden > 0) {
      out.Prose(
          fmt::format("Left out: {}. Raise --limit, or select less.", Counted(hidden, "row")));
    }
  }

  Grouping request_;
  std::string sort_;
  std::vector<std::string> by_;
  std::vector<std::string> columns_;
  uint64_t limit_ = 0;
  bool csv_ = false;
};

const Registered<Table> kTableEntry("table", "Events grouped by any columns, with their totals");

}  // namespace
}  // namespace cairn
