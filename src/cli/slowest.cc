#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/stacks/path_text.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/reading_command.h"
#include "cli/slow_call_text.h"
#include "profile/waits.h"

namespace cairn {
namespace {

class Slowest : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    constexpr uint64_t kMostCalls = 100'000;
    arguments.Number({"--limit", "N", "Explain this many"}, 1, kMostCalls, limit_);
  }

  void CheckUsage() const override {
    if (!selection_.weight.empty() && selection_.weight != "duration")
      throw UsageError("slowest goes by duration; leave out --weight");
  }

  std::string UsualEvents(const Profile& profile) const override {
    const std::vector<const EventSet*> kinds = TimedKindsOf(profile);
    if (kinds.empty()) {
      Fail(
          "the recording has no events with a duration; record with --stackwalk "
          "call:BINARY:FUNCTION+Wall, or in place of the call with "
          "usdt:BINARY:PROVIDER:START..DONE, Span or SYSCALL");
    }
    return kinds.front()->kind.name;
  }

  // The selection is of calls. What explains them lies in other events, threads and stacks.
  bool SelectsOnlyChosenEvents() const override { return true; }

  void Present(const Profile& profile, Output& out) override {
    const EventSet& events = ChooseEvents(profile, selection_.event);
    const CallDurations calls = MeasureCalls(events, EventFilter(profile, selection_), limit_);
    if (calls.sorted.empty()) ExplainEmpty(profile);
    WarnOfLosses(profile, events);
    SlowCalls slow(profile, events.kind, calls);
    if (json_) return PrintJson(events.kind, calls, slow, out);
    PrintSummary(events.kind, calls, out);
    size_t rank = 0;
    for (const TimedCall& call : calls.slowest) PrintSlowCall(slow, call, ++rank, out);
    PrintAdvice(profile, events, out);
  }

  static void WarnOfLosses(const Profile& profile, const EventSet& events) {
    if (const uint64_t lost = profile.LostOf(&events - profile.events.data()); lost > 0)
      Warn(fmt::format("{} of these events were lost, so a slower one may be missing",
                       WithCommas(lost)));
    const EventSet* switches = profile.FindEvents(waits::kEvent);
    if (switches != nullptr && profile.LostOf(switches - profile.events.data()) > 0)
      Warn("switches were lost, so a call's time may be split wrongly");
  }

  static void PrintJson(const EventKind& kind, const CallDurations& calls, SlowCalls& slow,
                        Output& out) {
    JsonList list(DurationsJson(kind, calls), "calls", out);
    for (const TimedCall& call : calls.slowest) list.Push(slow.ToJson(call));
    list.Finish();
  }

  static void PrintSummary(const EventKind& kind, const CallDurations& calls, Output& out) {
    constexpr uint64_t kWidestBar = 40;
    out.Line(Counted(calls.sorted.size(), kind.name + " event"));
    if (calls.sorted.empty()) return;
    if (calls.open > 0)
      out.Prose(fmt::format("{} not seen to end, so their times are lower bounds",
                            WithCommas(calls.open)));
    std::vector<std::string> parts;
    parts.reserve(kPercentiles.size());
    for (const auto& [name, percent] : kPercentiles)
      parts.push_back(fmt::format("{} {}", name, MillisecondsText(calls.Percentile(percent))));
    out.Prose(fmt::format("{}", fmt::join(parts, ", ")));
    out.Line();
    const std::vector<DurationBin> bins = calls.Bins();
    const uint64_t most = std::ranges::max(bins, {}, &DurationBin::count).count;
    std::vector<std::vector<std::string>> lines = {{"From ms", "Count", ""}};
    for (const auto& [from, to, count] : bins) {
      std::string bar;
      for (uint64_t i = 0; i * most < count * kWidestBar; ++i) bar += "█";
      lines.push_back({fmt::format("{}", InUnits(from, kMillisecond)), WithCommas(count), bar});
    }
    out.Columns(lines);
  }

  void PrintAdvice(const Profile& profile, const EventSet& chosen, Output& out) const {
    std::vector<std::string_view> missing;
    for (const std::string_view name : {kProfileEvent, waits::kEvent, {"ReadyThread"}}) {
      if (profile.FindEvents(name) == nullptr) missing.push_back(name);
    }
    if (!missing.empty()) {
      out.Line();
      out.Prose(fmt::format("For a whole explanation, also record --stackwalk {}.",
                            fmt::join(missing, "+")));
    }
    std::vector<std::string_view> others;
    for (const EventSet* events : TimedKindsOf(profile)) {
      if (events != &chosen) others.emplace_back(events->kind.name);
    }
    if (others.empty()) return;
    out.Line();
    out.Line(fmt::format("--event also takes: {}", fmt::join(others, ", ")));
  }

  uint64_t limit_ = 5;
};

const Registered<Slowest> kSlowestEntry("slowest",
                                        "The slowest calls or spans, and why each was slow");

}  // namespace
}  // namespace cairn
