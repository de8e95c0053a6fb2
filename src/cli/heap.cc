#include "profile/heap.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "analysis/heap/heap_report.h"
#include "analysis/heap/heap_sizes.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/reading_command.h"
#include "profile/facts.h"

namespace cairn {
namespace {

using enum HeapMeasure;

struct MeasureText {
  HeapMeasure measure;
  std::string_view key;
  std::string_view title;
};

constexpr std::array<MeasureText, kHeapMeasures> kMeasures = {{
    {kOutstanding, "outstanding", "Outstanding at the end"},
    {kPeak, "peak", "Live at the peak"},
    {kAllocated, "allocated", "Allocated"},
    {kShortLived, "short_lived", "Short-lived"},
    {kAifi, "AIFI", "AIFI: allocated inside, freed inside"},
    {kAifo, "AIFO", "AIFO: allocated inside, freed after or never"},
    {kAofi, "AOFI", "AOFI: allocated before, freed inside"},
    {kAofo, "AOFO", "AOFO: allocated before, freed after or never"},
}};
constexpr size_t kMainMeasures = 4;

Json WithTotals(Json object, const HeapTotals& totals) {
  for (const auto& [measure, key, title] : kMeasures) {
    object.Set(key,
               Json::Object({{"bytes", totals[measure].bytes}, {"count", totals[measure].count}}));
  }
  return object;
}

std::string Figures(const HeapAmount& amount) {
  return fmt::format("{:>15} {:>11}", WithCommas(amount.bytes), WithCommas(amount.count));
}

std::vector<uint32_t> AllOf(size_t size) {
  std::vector<uint32_t> indexes(size);
  std::iota(indexes.begin(), indexes.end(), 0);
  return indexes;
}

class Heap : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Choice({"--sort", "", "Order by bytes, or by the number of allocations"},
                     {"size", "count"}, sort_);
    arguments.Choice({"--type", "", "List who made the allocations of this type"},
                     {"AIFI", "AIFO", "AOFI", "AOFO"}, type_);
    arguments.List({"--heap", "NAME", "Only this heap: malloc, mmap, or a pool"}, options_.heaps);
    arguments.List({"--allocator", "F", "Blame this function's callers: its name, or /regex/"},
                   options_.allocators);
    arguments.Seconds({"--short-lived", "S", "Short-lived is less than this; by default 0.001"},
                      short_lived_);
    arguments.Number({"--limit", "N", "Calls in each list, by default 5; in JSON, stacks, 100"}, 1,
                     UINT32_MAX, limit_);
    arguments.Number({"--stacks", "N", "Stacks under each call"}, 0, UINT32_MAX, stacks_);
  }

  bool TakesNegativeWeights() const override { return true; }

  void Present(const Profile& profile, Output& out) override {
    if (!selection_.event.empty() &&
        profile.FindEvents(selection_.event) != profile.FindEvents(kHeapEvent)) {
      throw UsageError("cairn heap reads only --event Heap");
    }
    if (selection_.weight == kCountField) sort_ = "count";
    options_.short_lived = short_lived_.value_or(options_.short_lived);
    const HeapReport report(profile, selection_, options_);
    if (report.stacks.empty() || selection_.from > profile.Duration())
      Warn(ExplainEmptySelection(profile, selection_));
    const uint64_t lost = profile.LostOf(profile.FindEvents(kHeapEvent) - profile.events.data());
    if (lost > 0) Warn(fmt::format("the figures are not exact: {} lost", Counted(lost, "event")));
    Json gaps = Json::Array();
    for (const absl::string_view line : absl::StrSplit(
             std::string(facts::Text(profile, kHeapGapsFact)), '\n', absl::SkipEmpty())) {
      Warn(Printable(std::string(line)));
      gaps.Push(std::string(line));
    }
    const double from = InUnits(selection_.from, kSecond);
    const double to = InUnits(std::min(selection_.to, profile.Duration()), kSecond);
    const std::optional<ResidentSizes> resident = ResidentSizesOf(profile, selection_);
    if (json_) {
      Json document = Json::Document({{"from_s", from},
                                      {"to_s", to},
                                      {"peak_s", InUnits(report.peak_time, kSecond)},
                                      {"short_lived_s", InUnits(options_.short_lived, kSecond)},
                                      {"lost", lost},
                                      {"gaps", gaps}});
      if (const auto bytes = facts::Number(profile, kHeapSampleFact))
        document.Set("sample_bytes", *bytes);
      if (resident) {
        document.Set("resident",
                     Json::Object({{"peak_bytes", resident->peak},
                                   {"last_bytes", resident->last},
                                   {"anonymous_peak_bytes", resident->anonymous_peak},
                                   {"anonymous_last_bytes", resident->anonymous_last}}));
      }
      out.Print(WithLists(WithTotals(document, report.totals), profile, report));
      return;
    }
    out.Prose(fmt::format(
        "Heap from {:.3f} s to {:.3f} s. The peak is {}, at {:.6f} s; short-lived is under {:g} s.",
        from, to, ByteSize(report.totals[kPeak].bytes), InUnits(report.peak_time, kSecond),
        InUnits(options_.short_lived, kSecond)));
    if (resident) {
      out.Prose(
          fmt::format("Resident memory peaked at {}, and was {} at last; without files and shared "
                      "memory, {} and {}.",
                      ByteSize(resident->peak), ByteSize(resident->last),
                      ByteSize(resident->anonymous_peak), ByteSize(resident->anonymous_last)));
    }
    if (type_.empty()) {
      PrintGrowing(profile, report, out);
      PointToBusiestTime(report, out);
    }
    PrintTotals("All heaps", report.totals, out);
    if (report.totals[kOutstanding].bytes > report.totals[kPeak].bytes) {
      out.Prose(
          "More is outstanding than was ever live, since what each process held as it ended "
          "counts too. --process selects one.");
    }
    PrintHeaps(profile, report, out);
    for (const MeasureText& text : Listed()) PrintSites(profile, report, text, out);
    PointToWrappers(report, out);
  }

  std::span<const MeasureText> Listed() const {
    if (type_.empty()) return std::span(kMeasures).first(kMainMeasures);
    return {std::ranges::find(kMeasures, type_, &MeasureText::key), 1};
  }

  // The indexes of the groups, largest first by these measures in turn.
  std::vector<uint32_t> Ranked(const auto& groups, std::vector<uint32_t> indexes,
                               std::span<const MeasureText> by) const {
    const bool by_count = sort_ == "count";
    std::ranges::stable_sort(indexes, [&](uint32_t left, uint32_t right) {
      for (const MeasureText& text : by) {
        const auto key = [&](uint32_t index) {
          const auto [bytes, count] = groups[index].totals[text.measure];
          return by_count ? std::pair(count, bytes) : std::pair(bytes, count);
        };
        if (key(left) != key(right)) return key(left) > key(right);
      }
      return false;
    });
    return indexes;
  }

  // Only those that have any of the measure.
  std::vector<uint32_t> Largest(const auto& groups, std::vector<uint32_t> indexes,
                                const MeasureText& by) const {
    std::erase_if(indexes, [&](uint32_t index) {
      const HeapAmount& amount = groups[index].totals[by.measure];
      return amount.bytes == 0 && amount.count == 0;
    });
    return Ranked(groups, std::move(indexes), {&by, 1});
  }

  static void PrintHeading(std::string_view title, Output& out) {
    out.Line();
    out.Heading(fmt::format("{:>15} {:>11}  {}", "Bytes", "Count", title));
  }

  static void PrintTotals(std::string_view name, const HeapTotals& totals, Output& out) {
    PrintHeading(name, out);
    for (const auto& [measure, key, title] : kMeasures) {
      out.Line(fmt::format("{}  {}", Figures(totals[measure]), title));
    }
  }

  void PrintHeaps(const Profile& profile, const HeapReport& report, Output& out) const {
    out.Line();
    out.Heading(fmt::format("{:>15} {:>11} {:>15} {:>15} {:>11}  Heap", "Outstanding", "Count",
                            "At the peak", "Allocated", "Count"));
    for (const uint32_t index : Ranked(report.heaps, AllOf(report.heaps.size()), Listed())) {
      const auto& [name, totals] = report.heaps[index];
      out.Line(fmt::format("{} {:>15} {}  {}", Figures(totals[kOutstanding]),
                           WithCommas(totals[kPeak].bytes), Figures(totals[kAllocated]),
                           profile.strings[name]));
    }
  }

  // The blamed function's callers, innermost first, with recursion folded.
  static std::string Callers(const CallPaths& paths, PathId blamed) {
    constexpr int kMostCallers = 8;
    std::string text;
    PathId path = paths.nodes()[blamed].caller;
    for (int shown = 0; path != CallPaths::kEmpty && shown < kMostCallers; ++shown) {
      const SymbolId symbol = paths.nodes()[path].symbol;
      size_t times = 0;
      for (; path != CallPaths::kEmpty && paths.nodes()[path].symbol == symbol; ++times) {
        path = paths.nodes()[path].caller;
      }
      text += " < " + paths.symbols()[symbol].name + (times > 1 ? fmt::format(" x{}", times) : "");
    }
    return path != CallPaths::kEmpty ? text + " < ..." : text;
  }

  size_t ListedSites() const { return limit_ != 0 ? limit_ : 5; }

  void PrintSite(const Profile& profile, const HeapReport& report, const HeapReport::Site& site,
                 const MeasureText& by, const std::string& note, Output& out) const {
    out.Line(fmt::format("{}  {} [{}]{}{}{}", Figures(site.totals[by.measure]),
                         report.paths.symbols()[site.symbol].name, profile.strings[site.heap], note,
                         site.place.empty() ? "" : " at ", site.place));
    const std::vector<uint32_t> stacks = Largest(site.stacks, AllOf(site.stacks.size()), by);
    for (const uint32_t index : std::span(stacks).first(std::min(stacks_, stacks.size()))) {
      const HeapReport::Stack& stack = site.stacks[index];
      out.Line(fmt::format("{:>27}   {}",
                           stacks.size() > 1 ? Figures(stack.totals[by.measure]) : "",
                           Callers(report.paths, stack.blamed)));
    }
  }

  void PrintGrowing(const Profile& profile, const HeapReport& report, Output& out) const {
    const std::vector<uint32_t> growing = report.Growing();
    if (growing.empty()) return out.Line("Nothing keeps growing through this whole time.");
    PrintHeading("Keeps growing; outstanding at the end", out);
    for (const uint32_t index : std::span(growing).first(std::min(ListedSites(), growing.size()))) {
      const HeapReport::Site& site = report.sites[index];
      PrintSite(profile, report, site, kMeasures.front(),
                fmt::format(", +{}/s,", ByteSize(std::llround(site.growth))), out);
    }
    if (growing.size() > ListedSites())
      out.Line(fmt::format("{:27}  and {} more; --limit lists them", "",
                           WithCommas(growing.size() - ListedSites())));
  }

  void PointToBusiestTime(const HeapReport& report, Output& out) const {
    const std::optional<BusyGrowth> busy = FindBusyGrowth(report, selection_, options_);
    if (!busy) return;
    out.Prose(fmt::format(
        "While the program allocated most, there was steady growth at {}; see --from {:.6f} --to "
        "{:.6f}",
        Counted(busy->sites, "call"), InUnits(busy->times.from, kSecond),
        InUnits(busy->times.to, kSecond)));
  }

  // A program's own wrapper of malloc gets the blame for all of its callers.
  void PointToWrappers(const HeapReport& report, Output& out) const {
    constexpr size_t kFewestCallers = 3;
    static const RE2 kArguments("<.*>|\\(.*\\)");
    std::set<std::string> names;
    for (const MeasureText& by : Listed()) {
      const std::vector<uint32_t> ranked = Largest(report.sites, AllOf(report.sites.size()), by);
      for (const uint32_t index : std::span(ranked).first(std::min(ListedSites(), ranked.size()))) {
        const HeapReport::Site& site = report.sites[index];
        const std::string& name = report.paths.symbols()[site.symbol].name;
        std::string plain = absl::AsciiStrToLower(name);
        RE2::GlobalReplace(&plain, kArguments, "");
        if (site.stacks.size() >= kFewestCallers && absl::StrContains(plain, "alloc"))
          names.insert(name);
      }
    }
    std::string flags;
    for (const std::string& name : names) flags += " --allocator " + AsShellWord(name);
    if (flags.empty()) return;
    out.Line();
    out.Prose("Some of these may only wrap the allocator. To blame their callers, add" + flags);
  }

  void PrintSites(const Profile& profile, const HeapReport& report, const MeasureText& by,
                  Output& out) const {
    const std::vector<uint32_t> ranked = Largest(report.sites, AllOf(report.sites.size()), by);
    if (ranked.empty()) return;
    PrintHeading(by.title, out);
    HeapAmount rest;
    for (size_t rank = 0; rank < ranked.size(); ++rank) {
      const HeapReport::Site& site = report.sites[ranked[rank]];
      if (rank < ListedSites()) PrintSite(profile, report, site, by, "", out);
      if (rank >= ListedSites()) rest += site.totals[by.measure];
    }
    if (ranked.size() > ListedSites()) {
      out.Line(fmt::format("{}  in {} more; --limit lists them", Figures(rest),
                           WithCommas(ranked.size() - ListedSites())));
    }
  }

  static Json SitesJson(const Profile& profile, const HeapReport& report,
                        const std::vector<uint32_t>& indexes) {
    Json list = Json::Array();
    for (const uint32_t index : indexes) {
      const HeapReport::Site& site = report.sites[index];
      const Symbol& symbol = report.paths.symbols()[site.symbol];
      list.Push(WithTotals(
          Json::Object(
              {{"heap", profile.strings[site.heap]},
               {"function", symbol.name},
               {"module", symbol.module},
               {"place", site.place},
               {"file", site.line.file != 0 ? Json(profile.strings[site.line.file]) : Json()},
               {"line", site.line.number != 0 ? Json(site.line.number) : Json()},
               {"growth_bytes_per_s", site.growth}}),
          site.totals));
    }
    return list;
  }

  Json WithLists(Json document, const Profile& profile, const HeapReport& report) const {
    constexpr size_t kDefaultLimit = 100;
    const std::vector<Symbol>& symbols = report.paths.symbols();
    Json heaps = Json::Array();
    for (const uint32_t index : Ranked(report.heaps, AllOf(report.heaps.size()), Listed())) {
      const auto& [name, totals] = report.heaps[index];
      heaps.Push(WithTotals(Json::Object({{"heap", profile.strings[name]}}), totals));
    }
    Json functions = Json::Array();
    for (const uint32_t index :
         Ranked(report.functions, AllOf(report.functions.size()), Listed())) {
      const auto& [heap, symbol, totals] = report.functions[index];
      functions.Push(WithTotals(Json::Object({{"heap", profile.strings[heap]},
                                              {"function", symbols[symbol].name},
                                              {"module", symbols[symbol].module}}),
                                totals));
    }
    std::set<uint32_t> chosen;
    for (const MeasureText& text : Listed()) {
      const std::vector<uint32_t> largest =
          Largest(report.stacks, AllOf(report.stacks.size()), text);
      std::copy_n(largest.begin(), std::min(limit_ != 0 ? limit_ : kDefaultLimit, largest.size()),
                  std::inserter(chosen, chosen.end()));
    }
    Json stacks = Json::Array();
    for (const uint32_t index : Ranked(report.stacks, {chosen.begin(), chosen.end()}, Listed())) {
      const HeapReport::Stack& stack = report.stacks[index];
      Json frames = Json::Array();
      for (const SymbolId symbol : report.paths.SymbolsOf(stack.path))
        frames.Push(symbols[symbol].Decorated());
      stacks.Push(WithTotals(Json::Object({{"heap", profile.strings[stack.heap]},
                                           {"function", symbols[stack.symbol].name},
                                           {"stack", frames}}),
                             stack.totals));
    }
    return document.Set("growing", SitesJson(profile, report, report.Growing()))
        .Set("heaps", heaps)
        .Set("functions", functions)
        .Set("sites",
             SitesJson(profile, report, Ranked(report.sites, AllOf(report.sites.size()), Listed())))
        .Set("stacks", stacks);
  }

  HeapOptions options_;
  std::optional<Nanoseconds> short_lived_;
  std::string sort_ = "size";
  std::string type_;
  uint64_t limit_ = 0;
  uint64_t stacks_ = 2;
};

const Registered<Heap> kHeapEntry("heap",
                                  "What keeps growing, and outstanding, peak and transient memory");

}  // namespace
}  // namespace cairn
