#include "analysis/query/field_text.h"
#include "analysis/query/table_keys.h"
#include "analysis/transform/frame_choice.h"
#include "base/error.h"
#include "profile/default_weight.h"
#include "profile/facts.h"
#include "server/answers.h"

namespace cairn::answers {
namespace {

Json WeightsOf(const EventKind& kind) {
  Json names = Json::Array();
  for (const char* name :
       {"count", "cpu", "wall", "wait", "ready", "outstanding", "bytes", "period"}) {
    try {
      names.Push(Weight(kind, name).name());
    } catch (const Error&) {
      continue;  // These events have no such weight.
    }
  }
  return names;
}

Json KeysOf(const EventKind& kind) {
  return ListOf(TableKeyNames(kind), [&](const std::string& name) {
    const std::optional<size_t> field = FieldOfKey(kind, name);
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

uint64_t CountOf(const EventSet& events) {
  const Weight counts(events.kind, kCountField);
  uint64_t count = 0;
  const auto add = [&](uint64_t& sum, const EventBlock& block) {
    for (size_t row = 0; row < block.size(); ++row) sum += counts.Of(block, row);
  };
  for (const uint64_t sum : Scan(events, {.columns = counts.columns()}).Reduce(uint64_t{0}, add)) {
    count += sum;
  }
  return count;
}

bool HasTimes(const EventSet& events) { return events.last_time() > 0; }

Json KindOf(const Profile& profile, const EventSet& events) {
  Json amounts = Json::Array();
  for (const Field& field : events.kind.fields) {
    if (IsAmount(field.type)) amounts.Push(field.name);
  }
  return Json::Object({{"name", events.kind.name},
                       {"count", CountOf(events)},
                       {"empty", events.empty()},
                       {"lost", profile.LostOf(&events - profile.events.data())},
                       {"weights", WeightsOf(events.kind)},
                       {"usual_weight", facts::Text(profile, DefaultWeightKey(events.kind.name))},
                       {"keys", KeysOf(events.kind)},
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
  return Json::Object({{"event", ChooseEvents(profile, start.event).kind.name},
                       {"weight", start.weight},
                       {"range", ranged ? ListOf(std::array{start.from, end}) : Json::Array()},
                       {"threads", ListOf(threads)},
                       {"focus", ListOf(start.focus)},
                       {"ignore", ListOf(start.ignore)},
                       {"rejoin", start.transforms.rejoin},
                       {"startAt", start.transforms.start_at},
                       {"merge", ListOf(start.transforms.merge)},
                       {"collapseModules", ListOf(start.transforms.collapse_modules)},
                       {"collapseRecursion", start.transforms.collapse_recursion},
                       {"frames", NameOf(start.transforms.frames)}});
}

}  // namespace

Json Info(const Profile& profile, const Selection& start) {
  const auto kind_of = [&](const EventSet& events) { return KindOf(profile, events); };
  return Json::Object({{"command", facts::Text(profile, facts::kCommand)},
                       {"started", facts::StartedText(profile)},
                       {"host", facts::Text(profile, facts::kHost)},
                       {"duration", profile.Duration()},
                       {"hasTimes", std::ranges::any_of(profile.events, HasTimes)},
                       {"hasRuntimeFrames", HasRuntimeFrames(profile)},
                       {"warnings", ListOf(profile.warnings)},
                       {"events", ListOf(profile.events, kind_of)},
                       {"start", StartOf(profile, start)}});
}

}  // namespace cairn::answers
