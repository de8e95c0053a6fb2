#include "cli/slow_call_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/latency/path_words.h"
#include "analysis/query/field_text.h"
#include "analysis/stacks/path_text.h"
#include "base/text.h"
#include "profile/spans.h"

namespace cairn {
namespace {

constexpr size_t kFramesInLine = 8;

std::string RoundedText(double time) { return MillisecondsText(std::llround(time)); }

void PrintSteps(const CallPaths& paths, const std::vector<PathStep>& steps,
                const std::string& indent, Output& out) {
  const Profile& profile = paths.profile();
  for (const PathStep& step : steps) {
    out.Prose(fmt::format("{}{} {}{}{} in {}", indent, MillisecondsText(step.time),
                          NameOf(step.state),
                          step.lock.empty() ? "" : fmt::format(" on {}", step.lock),
                          step.count > 1 ? fmt::format(", {},", Counted(step.count, "time")) : "",
                          ChainOf(paths, step.path, kFramesInLine)));
    std::string waker = WakerOf(profile, step);
    if (step.awaited && waker == ThreadAndProcessText(profile, *step.awaited)) {
      if (step.waker_path != CallPaths::kEmpty)
        waker += ", in " + ChainOf(paths, step.waker_path, 3);
    } else if (step.awaited) {
      waker += fmt::format("{}held by {}", waker.empty() ? "" : "; ",
                           ThreadAndProcessText(profile, *step.awaited));
    }
    if (!waker.empty()) {
      out.Prose(fmt::format("{}  {}{}{}", indent, step.waker_kind.empty() ? "" : "woken by ", waker,
                            step.meanwhile.empty() ? "" : ". Meanwhile it was:"));
    }
    PrintSteps(paths, step.meanwhile, indent + "    ", out);
  }
}

}  // namespace

void PrintSlowCall(SlowCalls& slow, const TimedCall& call, size_t rank, Output& out) {
  const SlowCalls::Explanation found = slow.Explain(call);
  const CallPaths& paths = slow.paths();
  const Profile& profile = paths.profile();
  const EventKind& kind = slow.kind();
  out.Line();
  out.Heading(fmt::format("{}. {}{}: {}, on {}", rank,
                          slow.IsSet(call, kOpenField) ? "At least " : "",
                          MillisecondsText(call.duration()), NameOfCall(profile, kind, call),
                          ThreadAndProcessText(profile, call.thread)));
  for (size_t i = 0; i < kind.fields.size(); ++i) {
    const auto& [name, type] = kind.fields[i];
    if (slow.IsShown(i, call))
      out.Line(fmt::format("   {} = {}", name, LabelledFieldText(profile, type, call.values[i])));
  }
  // Rounded outwards, so that the range holds the call's own event.
  const auto seconds = [](uint64_t microseconds) {
    return fmt::format("{}.{:06}", microseconds / 1'000'000, microseconds % 1'000'000);
  };
  out.Prose(fmt::format("   --thread {} --from {} --to {}", profile.threads[call.thread].tid,
                        seconds(call.from / kMicrosecond), seconds(call.to / kMicrosecond + 1)));
  if (slow.has_switches()) {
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
  if (slow.IsSet(call, spans::kSwitchedField))
    out.Prose(
        "   That is of the thread on which it began, which may have run other work meanwhile.");
  if (!found.path.empty()) out.Prose("   " + SentenceOf(paths, found.path.front()));
  if (!found.places.empty())
    out.Line(found.has_typical ? "   Unlike a typical one:" : "   Its time went to:");
  for (const auto& [state, path, time, usual] : found.places) {
    out.Prose(
        fmt::format("     {} {}{} in {}", RoundedText(time), NameOf(state),
                    found.has_typical ? fmt::format(" (typically {})", RoundedText(usual)) : "",
                    ChainOf(paths, path, kFramesInLine)));
  }
  if (found.path.empty()) return;
  out.Line("   Critical path:");
  PrintSteps(paths, found.path, "     ", out);
}

}  // namespace cairn
