#include "analysis/latency/path_words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/stacks/path_text.h"
#include "profile/waits.h"

namespace cairn {
namespace {

bool AwaitsHolder(const PathStep& step) {
  return step.is_exclusive || step.waker_kind == waits::kGilHolder;
}

}  // namespace

std::string ChainOf(const CallPaths& paths, PathId path, size_t most_frames) {
  if (path == CallPaths::kEmpty) return "no one place that is known";
  // Of the library that made a system call, only the function that was called says anything.
  const PathId asker = UpToAsker(paths, path);
  if (path == InProgram(paths, path)) {
    while (path != asker && paths.nodes()[path].caller != asker) path = paths.nodes()[path].caller;
  }
  std::vector<std::string> names;
  for (; path != CallPaths::kEmpty && names.size() < most_frames;
       path = paths.nodes()[path].caller) {
    const Symbol& symbol = paths.symbols()[paths.nodes()[path].symbol];
    names.push_back(symbol.role == Role::kInlined ? symbol.name : symbol.Decorated());
  }
  return fmt::format("{}", fmt::join(names, " < "));
}

std::string WakerOf(const Profile& profile, const PathStep& step) {
  if (!step.device.empty()) return std::string(step.device);
  if (step.waker_kind == "timer") return "a timer";
  if (step.waker_kind == "interrupt") return "an interrupt";
  return step.awaited && !step.waker_kind.empty() ? ThreadAndProcessText(profile, *step.awaited)
                                                  : "";
}

std::string SentenceOf(const CallPaths& paths, const PathStep& first) {
  const Profile& profile = paths.profile();
  std::string text = fmt::format(
      "Blocked {} {}", MillisecondsText(first.time),
      first.lock.empty() ? "in " + ChainOf(paths, WithoutEventLoop(paths, first.path), 2)
                         : fmt::format("on {}", first.lock));
  const PathStep* step = &first;
  for (; !step->meanwhile.empty(); step = &step->meanwhile.front()) {
    const PathStep& next = step->meanwhile.front();
    const std::string who = ThreadAndProcessText(profile, next.thread);
    if (AwaitsHolder(*step)) {
      text += fmt::format("{} holder, {}, was ", step->lock.empty() ? "; the" : ", whose", who);
    } else {
      text += fmt::format(", {} by {}, which was ",
                          step->kind == WaitKind::kLock ? "last released" : "woken", who);
    }
    if (next.state == CpuState::kReady) {
      text += "waiting for a CPU";
    } else if (next.state == CpuState::kRunning) {
      text +=
          next.path == CallPaths::kEmpty ? "running" : "running in " + ChainOf(paths, next.path, 2);
    } else {
      text += next.lock.empty() ? "in " + ChainOf(paths, WithoutEventLoop(paths, next.path), 2)
                                : fmt::format("blocked on {}", next.lock);
    }
  }
  const std::string waker = WakerOf(profile, *step);
  return text + (waker.empty() ? "" : ", woken by " + waker) + ".";
}

Json StackJson(const CallPaths& paths, PathId path, StackForm form) {
  constexpr size_t kFramesInChain = 4;
  if (form == StackForm::kFrames) return PathJson(paths, path);
  return Json::Object(
      {{"frames", PathJson(paths, path)},
       {"chain", ChainOf(paths, WithoutEventLoop(paths, InProgram(paths, path)), kFramesInChain)}});
}

Json StepsJson(const CallPaths& paths, const std::vector<PathStep>& steps, StackForm form) {
  const Profile& profile = paths.profile();
  Json list = Json::Array();
  for (const PathStep& step : steps) {
    Json entry = Json::Object(
        {{"state", NameOf(step.state)}, {"time_ms", InUnits(step.time, kMillisecond)}});
    SetThread(profile, step.thread, entry).Set("stack", StackJson(paths, step.path, form));
    if (step.state == CpuState::kBlocked) {
      Json waker = Json::Object(
          {{"kind", step.waker_kind.empty() && step.awaited ? "holder" : step.waker_kind}});
      if (!step.device.empty()) waker.Set("device", step.device);
      if (step.awaited) SetThread(profile, *step.awaited, waker);
      entry.Set("count", step.count)
          .Set("kind", NameOf(step.kind))
          .Set("lock", step.lock.empty() ? Json() : Json(step.lock))
          .Set("waker", step.waker_kind.empty() && !step.awaited
                            ? Json()
                            : waker.Set("stack", StackJson(paths, step.waker_path, form)))
          .Set("meanwhile", StepsJson(paths, step.meanwhile, form));
    }
    list.Push(entry);
  }
  return list;
}

}  // namespace cairn
