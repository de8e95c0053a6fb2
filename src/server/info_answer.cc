#include <set>

#include "analysis/heap/allocations.h"
#include "analysis/latency/timed_calls.h"
#include "analysis/query/field_text.h"
#include "analysis/query/table_keys.h"
#include "analysis/transform/frame_choice.h"
#include "analysis/transform/wall_time.h"
#include "base/error.h"
#include "profile/default_weight.h"
#include "profile/facts.h"
#include "profile/waits.h"
#include "server/answers.h"

namespace cairn::answers {
namespace {

bool HasWeight(const EventKind& kind, std::string_view name) {
  try {
    return !Weight(kind, name).name().empty();
  } catch (const Error&) {
    return false;
  }
}

Json WeightsOf(const EventKind& kind) {
  Json names = Json::Array();
  for (const char* name : {"count", "cpu", "wall", "wait", "ready", "duration", "outstanding",
                           "peak", "growth", "bytes", "period"}) {
    if (HasWeight(kind, name)) names.Push(name);
  }
  return names;
}

Json KeysOf(const EventKind& kind) {
  return ListOf(TableKeyNames(kind), [&](const std::string& name) {
    const std::optional<size_t> field = FieldOfKey(kind, name);
    FieldType type = field ? kind.fields[*field].type : FieldType::kText;
    if (name == "stack") type = FieldType::kStack;
    if (name == "cpu" || name == "address") type = FieldType::kText;
    const std::string_view unit = type == FieldType::kStack                  ? "stack"
                                  : name == "time" || name == kReleasedField ? "time"
                                  : IsAmount(type) ? TableTotals::UnitOf(type)
                                                   : "text";
    return Json::Object({{"name", name}, {"unit", unit}});
  });
}

uint64_t CountOf(const EventSet& events) {
  const Weight counts(events.kind, kCountField);
  uint64_t count = 0;
  if (!counts.field() && events.rewrites.empty()) {
    for (const EventSet::Entry& entry : events.blocks) count += entry.block->rows;
    return count;
  }
  const auto add = [&](uint64_t& sum, const EventBlock& block) {
    for (size_t row = 0; row < block.size(); ++row) sum += counts.Of(block, row);
  };
  for (const uint64_t sum : Scan(events, {.columns = counts.columns()}).Reduce(uint64_t{0}, add)) {
    count += sum;
  }
  return count;
}

bool HasTimes(const EventSet& events) { return events.last_time() > 0; }

Json KindOf(const Profile& profile, const EventKind& kind, const EventSet* events) {
  Json amounts = Json::Array();
  for (const Field& field : kind.fields) {
    if (IsAmount(field.type)) amounts.Push(field.name);
  }
  return Json::Object(
      {{"name", kind.name},
       {"count", events != nullptr ? Json(CountOf(*events)) : Json()},
       {"empty", events != nullptr && events->empty()},
       {"lost", events != nullptr && !profile.events.empty()
                    ? profile.LostOf(events - profile.events.data())
                    : 0},
       {"weights", events != nullptr ? WeightsOf(kind) : ListOf(std::array{kWallField})},
       {"usual_weight",
        events != nullptr ? facts::Text(profile, DefaultWeightKey(kind.name)) : kWallField},
       {"first_weight", FirstWeightOf(profile, kind)},
       {"keys", KeysOf(kind)},
       {"amounts", amounts}});
}

Json KindsOf(const Profile& profile) {
  Json kinds = ListOf(profile.events, [&](const EventSet& events) {
    return KindOf(profile, events.kind, &events);
  });
  // A store may have no segment at the chosen time.
  if (profile.events.empty())
    kinds.Push(KindOf(profile, ChooseEvents(profile, "").kind, &ChooseEvents(profile, "")));
  // Its events are made only when they are asked for.
  const std::optional<EventKind> wall = WallKindOf(profile);
  if (wall && profile.FindEvents(kWallEvent) == nullptr)
    kinds.Push(KindOf(profile, *wall, nullptr));
  return kinds;
}

Json StartOf(const Profile& profile, const Selection& start,
             const std::vector<std::string>& where) {
  std::set<ProcessId> processes;
  std::vector<ThreadId> threads;
  const EventFilter filter(profile, {.processes = start.processes, .threads = start.threads});
  for (ThreadId id = 0; id < profile.threads.size(); ++id) {
    if (!filter.HasThread(id)) continue;
    if (!start.threads.empty()) threads.push_back(id);
    if (start.threads.empty() && !start.processes.empty())
      processes.insert(profile.threads[id].process);
  }
  const bool ranged = start.from != 0 || start.to != kEndOfTime;
  const Nanoseconds end = std::max(start.from, std::min(start.to, profile.Duration() + 1));
  return Json::Object(
      {{"event",
        start.event == kWallEvent ? start.event : ChooseEvents(profile, start.event).kind.name},
       {"weight", start.weight},
       {"range", ranged ? ListOf(std::array{start.from, end}) : Json::Array()},
       {"processes", ListOf(processes)},
       {"threads", ListOf(threads)},
       {"where", ListOf(where)},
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

std::string_view FirstWeightOf(const Profile& profile, const EventKind& kind) {
  if (kind.name == kWallEvent && HasWeight(kind, kWallField)) return kWallField;
  // Where a sample has no period, its CPU time is only a hint.
  for (const std::string_view name :
       {kOutstandingWeight, facts::Text(profile, DefaultWeightKey(kind.name)), waits::kWaitField,
        kind.FindField(kPeriodField) ? kCpuField : "", kBytesField}) {
    if (!name.empty() && HasWeight(kind, name)) return name;
  }
  return kCountField;
}

Json Info(const Workspace& workspace, const Selection& start,
          const std::vector<std::string>& where) {
  const Profile& profile = workspace.recorded();
  const std::optional<uint64_t> origin = facts::Number(profile, facts::kStarted);
  const TimeRange& whole = workspace.whole();
  const EventSet* heap = profile.FindEvents(kHeapEvent);
  return Json::Object(
      {{"command", facts::Text(profile, facts::kCommand)},
       {"started", facts::StartedText(profile)},
       {"host", facts::Text(profile, facts::kHost)},
       {"duration", profile.Duration()},
       {"hasTimes", profile.events.empty() || std::ranges::any_of(profile.events, HasTimes)},
       {"hasRuntimeFrames", HasRuntimeFrames(profile)},
       {"warnings", ListOf(profile.warnings)},
       {"origin", origin ? ListOf(std::array{*origin / kSecond, *origin % kSecond}) : Json()},
       {"whole", whole.to.value != kEndOfTime ? ListOf(std::array{whole.from.value, whole.to.value})
                                              : Json()},
       {"hasLifetimes", heap != nullptr && HasLifetimes(heap->kind)},
       {"timed",
        ListOf(TimedKindsOf(profile), [](const EventSet* events) { return events->kind.name; })},
       {"events", KindsOf(profile)},
       {"start", StartOf(profile, start, where)}});
}

}  // namespace cairn::answers
