#include "cli/slow_call_text.h"

#include <fmt/format.h>

#include "analysis/query/event_span.h"
#include "analysis/query/field_text.h"
#include "base/text.h"
#include "cli/stack_text.h"
#include "profile/spans.h"
#include "profile/waits.h"

namespace cairn {
namespace {

constexpr size_t kFramesInLine = 8;

ThreadTimes::Wanted TimesNeededFor(const CallDurations& calls) {
  ThreadTimes::Wanted wanted;
  for (const TimedCall& call : calls.slowest) wanted.of_all.push_back({call.from, call.to});
  for (const auto& [group, typical] : calls.typical) {
    for (const TimedCall& call : typical)
      wanted.by_thread[call.thread].push_back({call.from, call.to});
  }
  return wanted;
}

std::string RoundedText(double time) { return MillisecondsText(std::llround(time)); }

bool AwaitsHolder(const PathStep& step) {
  return step.is_exclusive || step.waker_kind == waits::kGilHolder;
}

}  // namespace

SlowCallText::SlowCallText(const Profile& profile, const EventKind& kind,
                           const CallDurations& calls)
    : profile_(profile), kind_(kind), paths_(profile), times_(profile, TimesNeededFor(calls)) {
  for (const auto& [group, typical] : calls.typical) {
    TimeSpent& spent = typical_.try_emplace(group, times_, paths_).first->second;
    for (const TimedCall& call : typical) spent.Add(call.thread, {call.from, call.to});
  }
}

SlowCallText::Explanation SlowCallText::Explain(const TimedCall& call) {
  const auto typical = typical_.find(call.group);
  Explanation found{.spent = {times_, paths_}, .has_typical = typical != typical_.end()};
  found.spent.Add(call.thread, {call.from, call.to});
  const Nanoseconds least = std::max<Nanoseconds>(call.duration() / 10, 1);
  found.places = found.spent.StandOut(found.has_typical ? &typical->second : nullptr,
                                      static_cast<double>(least));
  found.path = FollowWakers(times_, paths_, call.thread, {call.from, call.to}, least / 2);
  return found;
}

bool SlowCallText::IsSet(const TimedCall& call, std::string_view field) const {
  const std::optional<size_t> index = kind_.FindField(field, FieldType::kNumber);
  return index && call.values[*index] != 0;
}

bool SlowCallText::IsShown(size_t field, const TimedCall& call) const {
  const auto& [name, type] = kind_.fields[field];
  return field != DurationFieldOf(kind_) && name != kOpenField && name != spans::kSwitchedField &&
         name != "syscall" && (name != spans::kNameField || kind_.name != spans::kSpanEvent) &&
         (!name.starts_with(spans::kTagPrefix) || call.values[field] != 0) &&
         type != FieldType::kStack;
}

std::string SlowCallText::ChainOf(PathId path, size_t most_frames) const {
  if (path == CallPaths::kEmpty) return "no one place that is known";
  // Of the library that made a system call, only the function that was called says anything.
  const PathId asker = UpToAsker(paths_, path);
  if (path == InProgram(paths_, path)) {
    while (path != asker && paths_.nodes()[path].caller != asker)
      path = paths_.nodes()[path].caller;
  }
  std::vector<std::string> names;
  for (; path != CallPaths::kEmpty && names.size() < most_frames;
       path = paths_.nodes()[path].caller) {
    const Symbol& symbol = paths_.symbols()[paths_.nodes()[path].symbol];
    names.push_back(symbol.role == Role::kInlined ? symbol.name : symbol.Decorated());
  }
  return fmt::format("{}", fmt::join(names, " < "));
}

std::string SlowCallText::WakerOf(const PathStep& step) const {
  if (!step.device.empty()) return std::string(step.device);
  if (step.waker_kind == "timer") return "a timer";
  if (step.waker_kind == "interrupt") return "an interrupt";
  return step.awaited && !step.waker_kind.empty() ? ThreadAndProcessText(profile_, *step.awaited)
                                                  : "";
}

// It follows the longest step of each thread.
std::string SlowCallText::SentenceOf(const PathStep& first) const {
  std::string text =
      fmt::format("Blocked {} {}", MillisecondsText(first.time),
                  first.lock.empty() ? "in " + ChainOf(WithoutEventLoop(paths_, first.path), 2)
                                     : fmt::format("on {}", first.lock));
  const PathStep* step = &first;
  for (; !step->meanwhile.empty(); step = &step->meanwhile.front()) {
    const PathStep& next = step->meanwhile.front();
    const std::string who = ThreadAndProcessText(profile_, next.thread);
    if (AwaitsHolder(*step)) {
      text += fmt::format("{} holder, {}, was ", step->lock.empty() ? "; the" : ", whose", who);
    } else {
      text += fmt::format(", {} by {}, which was ",
                          step->kind == WaitKind::kLock ? "last released" : "woken", who);
    }
    if (next.state == CpuState::kReady) {
      text += "waiting for a CPU";
    } else if (next.state == CpuState::kRunning) {
      text += next.path == CallPaths::kEmpty ? "running" : "running in " + ChainOf(next.path, 2);
    } else {
      text += next.lock.empty() ? "in " + ChainOf(WithoutEventLoop(paths_, next.path), 2)
                                : fmt::format("blocked on {}", next.lock);
    }
  }
  const std::string waker = WakerOf(*step);
  return text + (waker.empty() ? "" : ", woken by " + waker) + ".";
}

Json SlowCallText::ToJson(const std::vector<PathStep>& steps) const {
  Json list = Json::Array();
  for (const PathStep& step : steps) {
    Json entry = Json::Object(
        {{"state", NameOf(step.state)}, {"time_ms", InUnits(step.time, kMillisecond)}});
    SetThread(profile_, step.thread, entry).Set("stack", PathJson(paths_, step.path));
    if (step.state == CpuState::kBlocked) {
      Json waker = Json::Object(
          {{"kind", step.waker_kind.empty() && step.awaited ? "holder" : step.waker_kind}});
      if (!step.device.empty()) waker.Set("device", step.device);
      if (step.awaited) SetThread(profile_, *step.awaited, waker);
      entry.Set("count", step.count)
          .Set("kind", NameOf(step.kind))
          .Set("lock", step.lock.empty() ? Json() : Json(step.lock))
          .Set("waker", step.waker_kind.empty() && !step.awaited
                            ? Json()
                            : waker.Set("stack", PathJson(paths_, step.waker_path)))
          .Set("meanwhile", ToJson(step.meanwhile));
    }
    list.Push(entry);
  }
  return list;
}

Json SlowCallText::ToJson(const TimedCall& call) {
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
                      {"stack", PathJson(paths_, path)}}));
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
      .Set("stack", PathJson(paths_, paths_.PathOf(call.stack)))
      .Set("stands_out", places)
      .Set("critical_path", ToJson(found.path));
}

void SlowCallText::Print(const std::vector<PathStep>& steps, const std::string& indent,
                         Output& out) const {
  for (const PathStep& step : steps) {
    out.Prose(fmt::format("{}{} {}{}{} in {}", indent, MillisecondsText(step.time),
                          NameOf(step.state),
                          step.lock.empty() ? "" : fmt::format(" on {}", step.lock),
                          step.count > 1 ? fmt::format(", {},", Counted(step.count, "time")) : "",
                          ChainOf(step.path, kFramesInLine)));
    std::string waker = WakerOf(step);
    if (step.awaited && waker == ThreadAndProcessText(profile_, *step.awaited)) {
      if (step.waker_path != CallPaths::kEmpty) waker += ", in " + ChainOf(step.waker_path, 3);
    } else if (step.awaited) {
      waker += fmt::format("{}held by {}", waker.empty() ? "" : "; ",
                           ThreadAndProcessText(profile_, *step.awaited));
    }
    if (!waker.empty()) {
      out.Prose(fmt::format("{}  {}{}{}", indent, step.waker_kind.empty() ? "" : "woken by ", waker,
                            step.meanwhile.empty() ? "" : ". Meanwhile it was:"));
    }
    Print(step.meanwhile, indent + "    ", out);
  }
}

void SlowCallText::Print(const TimedCall& call, size_t rank, Output& out) {
  const Explanation found = Explain(call);
  out.Line();
  out.Heading(fmt::format("{}. {}{}: {}, on {}", rank, IsSet(call, kOpenField) ? "At least " : "",
                          MillisecondsText(call.duration()), NameOfCall(profile_, kind_, call),
                          ThreadAndProcessText(profile_, call.thread)));
  for (size_t i = 0; i < kind_.fields.size(); ++i) {
    const auto& [name, type] = kind_.fields[i];
    if (IsShown(i, call))
      out.Line(fmt::format("   {} = {}", name, LabelledFieldText(profile_, type, call.values[i])));
  }
  // Rounded outwards, so that the range holds the call's own event.
  const auto seconds = [](uint64_t microseconds) {
    return fmt::format("{}.{:06}", microseconds / 1'000'000, microseconds % 1'000'000);
  };
  out.Prose(fmt::format("   --thread {} --from {} --to {}", profile_.threads[call.thread].tid,
                        seconds(call.from / kMicrosecond), seconds(call.to / kMicrosecond + 1)));
  if (has_switches()) {
    std::vector<std::string> parts;
    Nanoseconds rest = call.duration();
    for (const CpuState state : kCpuStates) {
      parts.push_back(
          fmt::format("{} {}", MillisecondsText(found.spent.TotalOf(state)), NameOf(state)));
      rest -= std::min(rest, found.spent.TotalOf(state));
    }
    if (rest > call.duration() / 100) parts.push_back(MillisecondsText(rest) + " not recorded");
    out.Prose(fmt::format("   {}", fmt::join(parts, ", ")));
  }
  if (IsSet(call, spans::kSwitchedField))
    out.Prose(
        "   That is of the thread on which it began, which may have run other work meanwhile.");
  if (!found.path.empty()) out.Prose("   " + SentenceOf(found.path.front()));
  if (!found.places.empty())
    out.Line(found.has_typical ? "   Unlike a typical one:" : "   Its time went to:");
  for (const auto& [state, path, time, usual] : found.places) {
    out.Prose(
        fmt::format("     {} {}{} in {}", RoundedText(time), NameOf(state),
                    found.has_typical ? fmt::format(" (typically {})", RoundedText(usual)) : "",
                    ChainOf(path, kFramesInLine)));
  }
  if (found.path.empty()) return;
  out.Line("   Critical path:");
  Print(found.path, "     ", out);
}

}  // namespace cairn
