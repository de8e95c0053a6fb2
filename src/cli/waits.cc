#include "analysis/waits.h"

#include <fmt/format.h>

#include <ranges>

#include "analysis/stacks/call_paths.h"
#include "base/text.h"
#include "cli/reading_command.h"
#include "profile/waits.h"

namespace cairn {
namespace {

std::string MillisecondsText(Nanoseconds time) {
  return fmt::format("{:.3f} ms", InUnits(time, kMillisecond));
}

// Shows a summary's threads and stacks.
class Presenter {
 public:
  explicit Presenter(const Profile& profile) : profile_(profile), paths_(profile) {}

  Json ToJson(const WaitTotal& wait) {
    Json wakers = Json::Array();
    for (const WakerTotal& waker : wait.wakers) {
      Json entry = Json::Object({{"kind", waker.kind}});
      if (waker.thread) SetThread(*waker.thread, entry);
      wakers.Push(SetTimes(waker.times, entry).Set("stack", ToJson(waker.stack)));
    }
    Json entry = Json::Object();
    SetThread(wait.thread, entry);
    entry.Set("state", wait.state);
    return SetTimes(wait.times, entry).Set("stack", ToJson(wait.stack)).Set("wakers", wakers);
  }

  static Json& SetTimes(const WaitTimes& times, Json& entry) {
    return entry.Set("count", times.count)
        .Set("wait_ms", InUnits(times.blocked, kMillisecond))
        .Set("ready_ms", InUnits(times.ready, kMillisecond))
        .Set("longest_ms", InUnits(times.longest, kMillisecond))
        .Set("open", times.open);
  }

  void Print(const WaitTotal& wait, Output& out) {
    constexpr size_t kListedWakers = 3;
    const WaitTimes& times = wait.times;
    const std::string ready = MillisecondsText(times.ready) + " ready";
    out.Line();
    out.Heading(
        fmt::format("{}, {}{}: {}",
                    wait.state == waits::kBlocked
                        ? fmt::format("{} blocked, {}", MillisecondsText(times.blocked), ready)
                        : "Preempted, " + ready,
                    Counted(times.count, "time"),
                    times.open > 0 ? ", still waiting at the end" : "", NameOf(wait.thread)));
    PrintStack(wait.stack, "    ", out);
    for (const WakerTotal& waker : wait.wakers | std::views::take(kListedWakers)) {
      const std::string who =
          waker.thread ? NameOf(*waker.thread)
                       : fmt::format("{} {}", waker.kind == "interrupt" ? "an" : "a", waker.kind);
      out.Line(fmt::format("  {} by {}, {}, after {}",
                           waker.kind == waits::kGilHolder ? "the GIL was held" : "woken", who,
                           Counted(waker.times.count, "time"),
                           MillisecondsText(waker.times.blocked)));
      if (waker.kind != "timer") PrintStack(waker.stack, "      ", out);
    }
    if (wait.wakers.size() > kListedWakers) {
      out.Line(fmt::format("  and {} more wakers; --json lists them",
                           wait.wakers.size() - kListedWakers));
    }
  }

 private:
  void SetThread(ThreadId id, Json& entry) const {
    const Thread& thread = profile_.threads[id];
    const Process& process = profile_.processes[thread.process];
    entry.Set("pid", process.pid)
        .Set("process", process.name)
        .Set("tid", thread.tid)
        .Set("thread", thread.name);
  }

  std::string NameOf(ThreadId id) const {
    const Thread& thread = profile_.threads[id];
    const Process& process = profile_.processes[thread.process];
    if (thread.tid == process.pid) return fmt::format("{} ({})", process.name, process.pid);
    return fmt::format("{} ({}) of {} ({})", thread.name, thread.tid, process.name, process.pid);
  }

  std::vector<Symbol> SymbolsOf(StackId stack) {
    std::vector<Symbol> symbols;
    for (const SymbolId id : paths_.SymbolsOf(paths_.PathOf(stack))) {
      if (id != CallPaths::kNoStack) symbols.push_back(paths_.symbols()[id]);
    }
    return symbols;
  }

  Json ToJson(StackId stack) {
    Json frames = Json::Array();
    for (const Symbol& symbol : SymbolsOf(stack)) frames.Push(symbol.Decorated());
    return frames;
  }

  // Innermost first. The kernel's frames share a line, since the program's matter more.
  void PrintStack(StackId stack, std::string_view indent, Output& out) {
    constexpr size_t kListedFrames = 40;
    std::vector<Symbol> symbols = SymbolsOf(stack);
    std::vector<std::string> kernel;
    for (; !symbols.empty() && symbols.back().role == Role::kKernel; symbols.pop_back()) {
      kernel.push_back(symbols.back().name);
    }
    if (!kernel.empty()) out.Line(fmt::format("{}kernel: {}", indent, fmt::join(kernel, " < ")));
    for (const Symbol& symbol : symbols | std::views::reverse | std::views::take(kListedFrames)) {
      out.Line(fmt::format("{}{}", indent, symbol.Decorated()));
    }
    if (symbols.size() > kListedFrames) {
      out.Line(
          fmt::format("{}and {} more; --json lists them", indent, symbols.size() - kListedFrames));
    }
  }

  const Profile& profile_;
  CallPaths paths_;
};

class Waits : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Number({"--limit", "N", "List this many places; by default 15, or all in JSON"}, 1,
                     UINT32_MAX, limit_);
  }

  void Present(const Profile& profile, Output& out) override {
    constexpr size_t kDefaultLimit = 15;
    const WaitSummary summary = SummarizeWaits(profile, selection_);
    const std::vector<WaitTotal>& all = summary.waits;
    if (all.empty()) Warn(ExplainEmptySelection(profile, selection_));
    if (summary.lost > 0)
      Warn(fmt::format("{} switches were lost, so times are too low", WithCommas(summary.lost)));
    const size_t limit = limit_ != 0 ? limit_ : (json_ ? all.size() : kDefaultLimit);
    const auto listed = std::span(all).first(std::min(limit, all.size()));
    Presenter presenter(profile);
    if (json_) {
      Json list = Json::Array();
      for (const WaitTotal& wait : listed) list.Push(presenter.ToJson(wait));
      WaitTimes total = summary.blocking;
      total.Add(summary.preemption);
      Json document = Json::Document({});
      out.Print(Presenter::SetTimes(total, document).Set("waits", list));
      return;
    }
    out.Line(fmt::format(
        "Blocked {} for {}, and then ready for {}", Counted(summary.blocking.count, "time"),
        MillisecondsText(summary.blocking.blocked), MillisecondsText(summary.blocking.ready)));
    out.Line(fmt::format("Preempted {} for {}", Counted(summary.preemption.count, "time"),
                         MillisecondsText(summary.preemption.ready)));
    for (const WaitTotal& wait : listed) presenter.Print(wait, out);
    if (listed.size() < all.size()) {
      out.Line();
      out.Line(fmt::format("{} more; --limit lists them", WithCommas(all.size() - listed.size())));
    }
    if (!summary.has_wakers && profile.FindEvents("ReadyThread") == nullptr) {
      out.Line();
      out.Prose("To see who woke each thread, record with --stackwalk CSwitch+ReadyThread.");
    }
  }

  uint64_t limit_ = 0;
};

const Registered<Waits> kWaitsEntry("waits", "Who blocked where, for how long, and who woke it");

}  // namespace
}  // namespace cairn
