#include "analysis/field_text.h"
#include "base/error.h"
#include "profile/facts.h"
#include "server/answers.h"

namespace cairn::answers {
namespace {

Json WeightsOf(const EventTable& table) {
  Json names = Json::Array();
  for (const char* name : {"count", "cpu", "wait", "ready", "outstanding", "bytes", "period"}) {
    try {
      names.Push(Weight(table, name).name());
    } catch (const Error&) {
      continue;  // These events have no such weight.
    }
  }
  return names;
}

Json KeysOf(const EventKind& kind) {
  return ListOf(TableKeyNames(kind), [&](const std::string& name) {
    const std::optional<size_t> field = kind.FindField(name.substr(name.find(':') + 1));
    FieldType type = field ? kind.fields[*field].type : FieldType::kText;
    if (name == "stack") type = FieldType::kStack;
    if (name == "cpu" || name == "address") type = FieldType::kText;
    const std::string_view unit = type == FieldType::kStack ? "stack"
                                  : name == "time"          ? "time"
                                  : IsAmount(type)          ? TableTotals::UnitOf(type)
                                                            : "text";
    return Json::Object({{"name", name}, {"unit", unit}});
  });
}

uint64_t CountOf(const EventTable& table) {
  if (table.FindValues(kCountField) == nullptr) return table.size();
  const Weight counts(table, kCountField);
  uint64_t count = 0;
  for (size_t row = 0; row < table.size(); ++row) count += counts.Of(row);
  return count;
}

bool HasTimes(const EventTable& table) { return table.LowerBound(1) < table.size(); }

Json KindOf(const Profile& profile, const EventTable& table) {
  Json amounts = Json::Array();
  for (const Field& field : table.kind.fields) {
    if (IsAmount(field.type)) amounts.Push(field.name);
  }
  return Json::Object({{"name", table.kind.name},
                       {"count", CountOf(table)},
                       {"empty", table.size() == 0},
                       {"lost", profile.LostOf(&table - profile.events.data())},
                       {"weights", WeightsOf(table)},
                       {"keys", KeysOf(table.kind)},
                       {"amounts", amounts}});
}

Json StartOf(const Profile& profile, const Selection& start) {
  std::vector<ThreadId> threads;
  if (!start.processes.empty() || !start.threads.empty()) {
    const EventFilter filter(profile, start);
    for (ThreadId id = 0; id < profile.threads.size(); ++id) {
      if (filter.HasThread(id)) threads.push_back(id);
    }
  }
  const bool ranged = start.from != 0 || start.to != kEndOfTime;
  const Nanoseconds end = std::max(start.from, std::min(start.to, profile.Duration() + 1));
  return Json::Object({{"event", ChooseTable(profile, start.event).kind.name},
                       {"weight", start.weight},
                       {"range", ranged ? ListOf(std::array{start.from, end}) : Json::Array()},
                       {"threads", ListOf(threads)},
                       {"focus", ListOf(start.focus)},
                       {"ignore", ListOf(start.ignore)},
                       {"rejoin", start.transforms.rejoin},
                       {"startAt", start.transforms.start_at},
                       {"merge", ListOf(start.transforms.merge)},
                       {"collapseModules", ListOf(start.transforms.collapse_modules)},
                       {"collapseRecursion", start.transforms.collapse_recursion}});
}

}  // namespace

Json Info(const Profile& profile, const Selection& start) {
  const auto kind_of = [&](const EventTable& table) { return KindOf(profile, table); };
  return Json::Object({{"command", facts::Text(profile, facts::kCommand)},
                       {"duration", profile.Duration()},
                       {"hasTimes", std::ranges::any_of(profile.events, HasTimes)},
                       {"warnings", ListOf(profile.warnings)},
                       {"events", ListOf(profile.events, kind_of)},
                       {"start", StartOf(profile, start)}});
}

}  // namespace cairn::answers
