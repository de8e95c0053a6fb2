#include "analysis/time/timeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/heap/allocations.h"
#include "analysis/heap/heap_sizes.h"
#include "analysis/query/field_text.h"
#include "base/text.h"
#include "cli/reading_command.h"

namespace cairn {
namespace {

// Only an empty bin is blank.
std::string Sparkline(const std::vector<uint64_t>& bins, uint64_t full) {
  constexpr std::array<std::string_view, 8> kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  for (const uint64_t bin : bins) {
    const auto height =
        static_cast<size_t>(Percent(std::min(bin, full), full) * kBars.size() / 100);
    line += bin == 0 ? " " : kBars.at(std::min(height, kBars.size() - 1));
  }
  return line;
}

double Seconds(Nanoseconds time) { return InUnits(time, kSecond); }

double CpuPercent(const Burst& burst) {
  return std::min(Percent(burst.weight, burst.to - burst.from), 100.0);
}

class TimelineCommand : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    constexpr uint64_t kMostBins = 10'000;
    arguments.Number({"--bins", "N", "Cut the time into this many parts"}, 1, kMostBins, bins_);
    arguments.Number({"--limit", "N", "List this many threads; by default 20, or all in JSON"}, 1,
                     UINT32_MAX, limit_);
  }

  void Present(const Profile& profile, Output& out) override {
    const bool is_of_heap = HasLifetimes(ChooseEvents(profile, selection_.event).kind) &&
                            (selection_.weight.empty() || IsOfHeldMemory(selection_.weight));
    constexpr size_t kDefaultLimit = 20;
    const size_t limit = limit_ != 0 ? limit_ : (json_ ? SIZE_MAX : kDefaultLimit);
    if (LacksTimes(profile)) Warn("the recording has no times");
    if (is_of_heap && json_ &&
        (selection_.weight.empty() || selection_.weight == kOutstandingWeight))
      return PrintEventsWithSize(profile, limit, out);
    if (is_of_heap) selection_.weight = kOutstandingWeight;
    selection_ = PreferCpuTime(profile, selection_);
    const View view = Select(profile);
    Timeline timeline =
        is_of_heap ? HeapTimeline(profile, selection_, bins_) : Timeline(view, bins_);
    if (is_of_heap) resident_ = ResidentSizesOf(profile, selection_, bins_);
    const size_t hidden = KeepHeaviest(timeline, limit);
    if (json_) return out.Print(ToJson(view, timeline));
    PrintText(view, timeline, out);
    if (hidden > 0) {
      out.Prose(
          fmt::format("Left out: {}; --limit lists them.", Counted(hidden, "lighter thread")));
    }
  }

  // Programs read these bins as sums of what was allocated, so the heap's size stands beside them.
  void PrintEventsWithSize(const Profile& profile, size_t limit, Output& out) {
    const View view = Select(profile);
    Timeline events(view, bins_);
    KeepHeaviest(events, limit);
    Json document = ToJson(view, events);
    selection_.weight = kOutstandingWeight;
    Timeline size = HeapTimeline(profile, selection_, bins_);
    KeepHeaviest(size, limit);
    resident_ = ResidentSizesOf(profile, selection_, bins_);
    out.Print(document.Set("size", ToJson(View(profile, selection_), size)));
  }

  // Returns how many threads it dropped.
  static size_t KeepHeaviest(Timeline& timeline, size_t limit) {
    std::vector<std::pair<uint64_t, ThreadId>> ranks;
    for (const ProcessActivity& process : timeline.processes) {
      for (const ThreadActivity& thread : process.threads)
        ranks.emplace_back(thread.weight, thread.id);
    }
    if (ranks.size() <= limit) return 0;
    std::ranges::sort(ranks, std::greater());
    for (ProcessActivity& process : timeline.processes) {
      std::erase_if(process.threads, [&](const ThreadActivity& thread) {
        return std::pair(thread.weight, thread.id) <= ranks[limit];
      });
    }
    std::erase_if(timeline.processes, [](const auto& process) { return process.threads.empty(); });
    return ranks.size() - limit;
  }

  static std::string Amount(const View& view, const Timeline& timeline, uint64_t weight) {
    if (timeline.is_cpu) return WithCommas((weight + kMillisecond / 2) / kMillisecond) + " ms";
    return timeline.has_maxima ? ByteSize(weight) : view.weight().Labelled(weight);
  }

  void PrintText(const View& view, const Timeline& timeline, Output& out) const {
    uint64_t full = timeline.is_cpu ? (timeline.to - timeline.from) / bins_ : 0;
    for (const ProcessActivity& process : timeline.processes) {
      if (!timeline.is_cpu) full = std::max(full, std::ranges::max(process.bins));
    }
    if (resident_) full = std::max(full, resident_->peak);
    out.Prose(fmt::format(
        "{}{} from {:.3f} s to {:.3f} s; a full bar is {}", Amount(view, timeline, timeline.weight),
        timeline.is_cpu ? " of CPU" : (timeline.has_maxima ? " at the heap's peak" : ""),
        Seconds(timeline.from), Seconds(timeline.to),
        timeline.is_cpu ? "one CPU" : Amount(view, timeline, full)));
    const auto line = [&](const Activity& activity, uint64_t top, const std::string& name) {
      return fmt::format("│{}│ {:>10}  {}", Sparkline(activity.bins, top),
                         Amount(view, timeline, activity.weight), name);
    };
    if (resident_) out.Line(line({0, resident_->peak, resident_->bins}, full, "resident memory"));
    const std::vector<std::string> arguments = TellingArguments(view.profile());
    std::map<std::string_view, std::set<std::string_view>> namesakes;
    for (const ProcessActivity& process : timeline.processes)
      namesakes[view.profile().processes[process.id].name].insert(arguments[process.id]);
    for (const ProcessActivity& process : timeline.processes) {
      const bool needs_arguments =
          namesakes[view.profile().processes[process.id].name].size() > 1 &&
          !arguments[process.id].empty();
      // Sampling may put a little more than its length into a bin.
      const uint64_t cpus =
          full == 0 ? 1
                    : std::max<uint64_t>((std::ranges::max(process.bins) + full * 3 / 4) / full, 1);
      out.Heading(line(process, full * cpus,
                       ProcessText(view.profile(), process.id) +
                           (cpus > 1 ? fmt::format(", full bar: {} CPUs", cpus) : "") +
                           (needs_arguments ? ": " + arguments[process.id] : "")));
      for (const ThreadActivity& thread : process.threads) {
        const bool is_all =
            thread.bins == process.bins &&
            view.profile().threads[thread.id].tid == view.profile().processes[process.id].pid;
        if (!is_all) out.Line(line(thread, full, "  " + ThreadText(view.profile(), thread.id)));
        PrintBursts(view, timeline, thread.bursts, out);
      }
    }
  }

  static void PrintBursts(const View& view, const Timeline& timeline, std::vector<Burst> bursts,
                          Output& out) {
    constexpr size_t kMost = 6;
    constexpr double kLeastPercent = 0.5;  // Of all threads. Less is a stray sample or two.
    std::erase_if(bursts, [&](const Burst& burst) {
      return Percent(burst.weight, timeline.weight) < kLeastPercent;
    });
    const size_t all = bursts.size();
    std::ranges::stable_sort(bursts, std::greater(), &Burst::weight);
    bursts.resize(std::min(all, kMost));
    std::ranges::sort(bursts, {}, &Burst::from);
    for (const Burst& burst : bursts) {
      const int digits = burst.to - burst.from < 50 * kMillisecond ? 4 : 2;
      out.Prose(fmt::format("    {} from {:.{}f} s to {:.{}f} s   --from {} --to {}",
                            timeline.is_cpu ? fmt::format("{:.0f}%", CpuPercent(burst))
                                            : Amount(view, timeline, burst.weight),
                            Seconds(burst.from), digits, Seconds(burst.to), digits,
                            Seconds(burst.from), Seconds(burst.to)));
    }
    if (all > kMost) out.Line(fmt::format("    and {}", Counted(all - kMost, "lighter burst")));
  }

  Json ToJson(const View& view, const Timeline& timeline) const {
    const Weight& weight = view.weight();
    const auto describe = [&](Json object, const Activity& activity) {
      Json bins = Json::Array();
      for (const uint64_t bin : activity.bins) bins.Push(weight.Shown(bin));
      object.Set("total", weight.Shown(activity.weight)).Set("bins", bins);
      if (timeline.is_cpu) object.Set("cpu_ms", InUnits(activity.weight, kMillisecond));
      return object;
    };
    Json processes = Json::Array();
    for (const ProcessActivity& process : timeline.processes) {
      Json threads = Json::Array();
      for (const ThreadActivity& thread : process.threads) {
        Json bursts = Json::Array();
        for (const Burst& burst : thread.bursts) {
          Json object = Json::Object({{"from_s", Seconds(burst.from)},
                                      {"to_s", Seconds(burst.to)},
                                      {"total", weight.Shown(burst.weight)}});
          if (timeline.is_cpu) object.Set("cpu_percent", CpuPercent(burst));
          bursts.Push(object);
        }
        const Thread& task = view.profile().threads[thread.id];
        threads.Push(describe(Json::Object({{"tid", task.tid}, {"name", task.name}}), thread)
                         .Set("bursts", bursts));
      }
      const Process& task = view.profile().processes[process.id];
      processes.Push(describe(Json::Object({{"pid", task.pid}, {"name", task.name}}), process)
                         .Set("threads", threads));
    }
    Json document = Json::Document({{"event", view.kind().name},
                                    {"total", weight.Shown(timeline.weight)},
                                    {"unit", weight.unit()},
                                    {"from_s", Seconds(timeline.from)},
                                    {"to_s", Seconds(timeline.to)},
                                    {"processes", processes}});
    if (timeline.has_maxima) document.Set("maxima", true);
    if (resident_)
      document.Set("resident", describe(Json::Object(), {0, resident_->peak, resident_->bins}));
    return document;
  }

  std::optional<ResidentSizes> resident_;
  uint64_t bins_ = 40;
  uint64_t limit_ = 0;
};

const Registered<TimelineCommand> kTimelineEntry("timeline",
                                                 "CPU over time, and each thread's bursts");

}  // namespace
}  // namespace cairn
