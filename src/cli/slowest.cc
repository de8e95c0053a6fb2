#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/reading_command.h"
#include "cli/slow_call_text.h"
#include "cli/stack_text.h"
#include "profile/waits.h"

namespace cairn {
namespace {

constexpr std::array<std::pair<std::string_view, double>, 6> kPercentiles = {
    {{"min", 0}, {"p50", 50}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}, {"max", 100}}};

struct DurationBin {
  Nanoseconds from = 0;
  Nanoseconds to = 0;
  uint64_t count = 0;
};

// Their edges are 1, 2, 5, 10, 20 microseconds and so on.
std::vector<DurationBin> BinsOf(const std::vector<Nanoseconds>& sorted) {
  std::vector<DurationBin> bins;
  auto next = sorted.begin();
  Nanoseconds from = 0;
  for (Nanoseconds to = kMicrosecond, step = 0; next != sorted.end(); ++step) {
    const auto end = std::lower_bound(next, sorted.end(), to);
    if (end != next || !bins.empty()) bins.push_back({from, to, static_cast<uint64_t>(end - next)});
    next = end;
    from = std::exchange(to, step % 3 == 1 ? to / 2 * 5 : to * 2);
  }
  return bins;
}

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
    SlowCallText text(profile, events.kind, calls);
    if (json_) return PrintJson(events.kind, calls, text, out);
    PrintSummary(events.kind, calls, out);
    size_t rank = 0;
    for (const TimedCall& call : calls.slowest) text.Print(call, ++rank, out);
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

  static void PrintJson(const EventKind& kind, const CallDurations& calls, SlowCallText& text,
                        Output& out) {
    Json percentiles = Json::Object();
    for (const auto& [name, percent] : kPercentiles)
      percentiles.Set(name, calls.sorted.empty()
                                ? Json()
                                : Json(InUnits(calls.Percentile(percent), kMillisecond)));
    Json bins = Json::Array();
    for (const auto& [from, to, count] : BinsOf(calls.sorted)) {
      bins.Push(Json::Object({{"from_ms", InUnits(from, kMillisecond)},
                              {"to_ms", InUnits(to, kMillisecond)},
                              {"count", count}}));
    }
    JsonList list(Json::Document({{"event", kind.name},
                                  {"count", calls.sorted.size()},
                                  {"open", calls.open},
                                  {"percentiles_ms", percentiles},
                                  {"histogram", bins}}),
                  "calls", out);
    for (const TimedCall& call : calls.slowest) list.Push(text.ToJson(call));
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
    const std::vector<DurationBin> bins = BinsOf(calls.sorted);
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
