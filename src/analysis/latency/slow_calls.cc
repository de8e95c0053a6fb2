#include "analysis/latency/slow_calls.h"

#include "analysis/query/event_span.h"
#include "analysis/query/field_text.h"
#include "analysis/stacks/path_text.h"
#include "profile/spans.h"

namespace cairn {
namespace {

ThreadTimes::Wanted TimesNeededFor(const CallDurations& calls) {
  ThreadTimes::Wanted wanted;
  for (const TimedCall& call : calls.slowest) wanted.of_all.push_back({call.from, call.to});
  for (const auto& [group, typical] : calls.typical) {
    for (const TimedCall& call : typical)
      wanted.by_thread[call.thread].push_back({call.from, call.to});
  }
  return wanted;
}

}  // namespace

Json DurationsJson(const EventKind& kind, const CallDurations& calls) {
  Json percentiles = Json::Object();
  for (const auto& [name, percent] : kPercentiles)
    percentiles.Set(name, calls.sorted.empty()
                              ? Json()
                              : Json(InUnits(calls.Percentile(percent), kMillisecond)));
  Json bins = Json::Array();
  for (const auto& [from, to, count] : calls.Bins()) {
    bins.Push(Json::Object({{"from_ms", InUnits(from, kMillisecond)},
                            {"to_ms", InUnits(to, kMillisecond)},
                            {"count", count}}));
  }
  return Json::Document({{"event", kind.name},
                         {"count", calls.sorted.size()},
                         {"open", calls.open},
                         {"percentiles_ms", percentiles},
                         {"histogram", bins}});
}

SlowCalls::SlowCalls(const Profile& profile, const EventKind& kind, const CallDurations& calls)
    : profile_(profile), kind_(kind), paths_(profile), times_(profile, TimesNeededFor(calls)) {
  for (const auto& [group, typical] : calls.typical) {
    TimeSpent& spent = typical_.try_emplace(group, times_, paths_).first->second;
    for (const TimedCall& call : typical) spent.Add(call.thread, {call.from, call.to});
  }
}

SlowCalls::Explanation SlowCalls::Explain(const TimedCall& call) {
  const auto typical = typical_.find(call.group);
  Explanation found{.spent = {times_, paths_}, .has_typical = typical != typical_.end()};
  found.spent.Add(call.thread, {call.from, call.to});
  const Nanoseconds least = std::max<Nanoseconds>(call.duration() / 10, 1);
  found.places = found.spent.StandOut(found.has_typical ? &typical->second : nullptr,
                                      static_cast<double>(least));
  found.path = FollowWakers(times_, paths_, call.thread, {call.from, call.to}, least / 2);
  return found;
}

bool SlowCalls::IsSet(const TimedCall& call, std::string_view field) const {
  const std::optional<size_t> index = kind_.FindField(field, FieldType::kNumber);
  return index && call.values[*index] != 0;
}

bool SlowCalls::IsShown(size_t field, const TimedCall& call) const {
  const auto& [name, type] = kind_.fields[field];
  return field != DurationFieldOf(kind_) && name != kOpenField && name != spans::kSwitchedField &&
         name != kSystemCallField &&
         (name != spans::kNameField || kind_.name != spans::kSpanEvent) &&
         (!name.starts_with(spans::kTagPrefix) || call.values[field] != 0) &&
         type != FieldType::kStack;
}

Json SlowCalls::ToJson(const TimedCall& call, StackForm form) {
  const Explanation found = Explain(call);
  const auto part = [&](CpuState state) {
    return has_switches() ? Json(InUnits(found.spent.TotalOf(state), kMillisecond)) : Json();
  };
  Json fields = Json::Object();
  for (size_t i = 0; i < kind_.fields.size(); ++i) {
    if (IsShown(i, call))
      fields.Set(kind_.fields[i].name, FieldJson(profile_, kind_.fields[i].type, call.values[i]));
  }
  Json places = Json::Array();
  for (const auto& [state, path, time, usual] : found.places) {
    places.Push(
        Json::Object({{"state", NameOf(state)},
                      {"time_ms", time / kMillisecond},
                      {"typical_ms", found.has_typical ? Json(usual / kMillisecond) : Json()},
                      {"stack", StackJson(paths_, path, form)}}));
  }
  Json entry = Json::Object({{"name", NameOfCall(profile_, kind_, call)}});
  return SetThread(profile_, call.thread, entry)
      .Set("from_s", InUnits(call.from, kSecond))
      .Set("to_s", InUnits(call.to, kSecond))
      .Set("duration_ms", InUnits(call.duration(), kMillisecond))
      .Set("cpu_ms", part(CpuState::kRunning))
      .Set("blocked_ms", part(CpuState::kBlocked))
      .Set("ready_ms", part(CpuState::kReady))
      .Set("open", IsSet(call, kOpenField))
      .Set("switched", IsSet(call, spans::kSwitchedField))
      .Set("fields", fields)
      .Set("stack", StackJson(paths_, paths_.PathOf(call.stack), form))
      .Set("stands_out", places)
      .Set("critical_path", StepsJson(paths_, found.path, form));
}

}  // namespace cairn
