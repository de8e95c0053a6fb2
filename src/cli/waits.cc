#include "analysis/waits.h"

#include <fmt/format.h>

#include <ranges>

#include "analysis/stacks/path_text.h"
#include "analysis/waiting/deadlocks.h"
#include "analysis/waiting/waits_json.h"
#include "base/text.h"
#include "cli/reading_command.h"
#include "cli/stack_text.h"
#include "profile/waits.h"

namespace cairn {
namespace {

// Shows a summary's threads and stacks.
class WaitPresenter {
 public:
  explicit WaitPresenter(const Profile& profile) : profile_(profile), paths_(profile) {}

  void Print(const Deadlock& deadlock, Output& out) {
    out.Line();
    out.Heading(fmt::format(
        "Deadlock at {:.3f} s, for {}{}", InUnits(deadlock.from, kSecond),
        MillisecondsText(deadlock.to - deadlock.from),
        deadlock.count > 1 ? ", and " + Counted(deadlock.count - 1, "later time") : ""));
    for (const SwitchRow& wait : deadlock.waits) {
      out.Prose(fmt::format(
          "  {} waits for {}, which {} holds", ThreadAndProcessText(profile_, wait.thread),
          wait.lock,
          wait.holder == wait.thread ? "it" : ThreadAndProcessText(profile_, wait.holder.value())));
      PrintPath(paths_, InProgram(paths_, paths_.PathOf(wait.stack)), "      ", out);
    }
  }

  void Print(const WaitTotal& wait, Output& out) {
    constexpr size_t kListed = 3;
    const WaitTimes& times = wait.times;
    const std::string ready = MillisecondsText(times.ready) + " ready";
    out.Line();
    out.Heading(
        fmt::format("{}, {}{}: {}",
                    wait.state == waits::kBlocked
                        ? fmt::format("{} blocked, {}", MillisecondsText(times.blocked), ready)
                        : "Preempted, " + ready,
                    Counted(times.count, "time"),
                    times.open > 0 ? ", still waiting at the end" : "", NamesOf(wait.threads)));
    for (const auto& [lock, own] : wait.locks | std::views::take(kListed))
      out.Line(fmt::format("  on {}{}", lock,
                           wait.locks.size() > 1 ? ", " + MillisecondsText(own.blocked) : ""));
    if (wait.locks.size() > kListed)
      out.Line(fmt::format("  and on {} more; --by lock lists them", wait.locks.size() - kListed));
    PrintPath(paths_, paths_.PathOf(wait.stack), "    ", out);
    for (const WakerTotal& waker : wait.wakers | std::views::take(kListed)) {
      const std::string who =
          !waker.threads.empty()
              ? NamesOf(waker.threads)
              : fmt::format("{} {}", waker.kind == "interrupt" ? "an" : "a", waker.kind);
      out.Line(fmt::format("  {} by {}, {}, after {}",
                           waker.kind == waits::kGilHolder ? "the GIL was held" : "woken", who,
                           Counted(waker.times.count, "time"),
                           MillisecondsText(waker.times.blocked)));
      if (waker.kind != "timer") PrintPath(paths_, paths_.PathOf(waker.stack), "      ", out);
    }
    if (wait.wakers.size() > kListed) {
      out.Line(
          fmt::format("  and {} more wakers; --json lists them", wait.wakers.size() - kListed));
    }
  }

  std::vector<std::string> RowOf(const LockTotal& lock) {
    const PathId asker = UpToAsker(paths_, paths_.PathOf(lock.stack));
    const std::string place = asker != CallPaths::kEmpty
                                  ? ", in " + paths_.symbols()[paths_.nodes()[asker].symbol].name
                                  : "";
    return {MillisecondsText(lock.times.blocked), MillisecondsText(lock.times.longest),
            WithCommas(lock.times.count), WithCommas(lock.threads.size()),
            fmt::format("{}{}{}", lock.name, place, lock.kind == WaitKind::kIdle ? " (idle)" : "")};
  }

 private:
  std::string NamesOf(const std::set<ThreadId>& threads) const {
    const std::string first = ThreadAndProcessText(profile_, *threads.begin());
    return threads.size() == 1
               ? first
               : fmt::format("{} threads, such as {}", WithCommas(threads.size()), first);
  }

  const Profile& profile_;
  CallPaths paths_;
};

class Waits : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Choice(
        {"--by", "", "Sum the waits of all threads by stack, by lock, or by thread and stack"},
        {"stack", "lock", "thread"}, by_);
    arguments.Number({"--limit", "N", "List this many places; by default 15, or all in JSON"}, 1,
                     UINT32_MAX, limit_);
  }

  std::string UsualEvents(const Profile& profile) const override {
    return SwitchRows(profile).events().kind.name;
  }
  bool MakesWallEvents() const override { return false; }

  void Present(const Profile& profile, Output& out) override {
    const WaitSummary summary = SummarizeWaits(profile, selection_);
    if (summary.by_thread.empty()) Warn(ExplainEmptySelection(profile, selection_));
    if (selection_.weight == kCpuField)
      Warn("waits has no CPU times; --weight wait, ready or count orders its lists");
    if (summary.lost > 0)
      Warn(fmt::format("{} switches were lost, so times are too low", WithCommas(summary.lost)));
    // A wake that is missing from the events could have given the lock another holder.
    const bool has_all = summary.lost == 0 && conditions().empty();
    const std::vector<Deadlock> deadlocks =
        has_all ? FindDeadlocks(profile, EventFilter(profile, selection_))
                : std::vector<Deadlock>();
    if (json_)
      return out.Print(WaitsJson(profile).Of(summary, deadlocks, limit_ != 0 ? limit_ : SIZE_MAX));
    WaitPresenter presenter(profile);
    out.Line(fmt::format(
        "Blocked {} for {}, and then ready for {}", Counted(summary.blocking.count, "time"),
        MillisecondsText(summary.blocking.blocked), MillisecondsText(summary.blocking.ready)));
    out.Line(fmt::format("Preempted {} for {}", Counted(summary.preemption.count, "time"),
                         MillisecondsText(summary.preemption.ready)));
    for (const Deadlock& deadlock : Listed(deadlocks)) presenter.Print(deadlock, out);
    if (by_ == "lock") return PrintLocks(summary.by_lock, presenter, out);
    PrintPlaces(by_ == "thread" ? summary.by_thread : summary.by_stack, presenter, out);
    if (!summary.has_wakers && profile.FindEvents("ReadyThread") == nullptr) {
      out.Line();
      out.Prose("To see who woke each thread, record with --stackwalk CSwitch+ReadyThread.");
    }
  }

  template <typename T>
  std::span<const T> Listed(const std::vector<T>& all, size_t usual_limit = 15) const {
    return std::span(all).first(std::min<size_t>(all.size(), limit_ != 0 ? limit_ : usual_limit));
  }

  // Idle waits have a list of their own, so that neither kind can crowd out the other.
  void PrintPlaces(const std::vector<WaitTotal>& all, WaitPresenter& presenter, Output& out) const {
    std::array<std::vector<WaitTotal>, 2> lists;
    for (const WaitTotal& wait : all)
      lists.at(wait.kind == WaitKind::kIdle ? 1 : 0).push_back(wait);
    for (const std::vector<WaitTotal>& list : lists) {
      if (list.empty()) continue;
      if (list.front().kind == WaitKind::kIdle) {
        out.Line();
        out.Line("Idle: waiting for work, for input, for another to end, or for the clock");
      }
      const std::span<const WaitTotal> listed = Listed(list, 10);
      for (const WaitTotal& wait : listed) presenter.Print(wait, out);
      if (listed.size() == list.size()) continue;
      out.Line();
      out.Line(fmt::format("{} more; --limit lists them", WithCommas(list.size() - listed.size())));
    }
  }

  void PrintLocks(const std::vector<LockTotal>& locks, WaitPresenter& presenter,
                  Output& out) const {
    out.Line();
    if (locks.empty())
      return out.Prose(
          "No wait is known to be for a futex or a file lock. Only the kernel capture names "
          "those.");
    std::vector<std::vector<std::string>> lines = {
        {"Blocked", "Longest", "Waits", "Threads", "Lock"}};
    for (const LockTotal& lock : Listed(locks)) lines.push_back(presenter.RowOf(lock));
    out.Columns(lines);
    if (const size_t more = locks.size() + 1 - lines.size(); more > 0)
      out.Line(fmt::format("{} more; --limit lists them", WithCommas(more)));
  }

  std::string by_ = "stack";
  uint64_t limit_ = 0;
};

const Registered<Waits> kWaitsEntry("waits", "Who blocked where, for how long, and who woke it");

}  // namespace
}  // namespace cairn
