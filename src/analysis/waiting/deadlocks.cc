#include "analysis/waiting/deadlocks.h"

#include <absl/container/flat_hash_map.h>

#include <map>
#include <queue>

#include "profile/waits.h"

namespace cairn {
namespace {

// Follows who waits for what, and who holds it, through time.
class DeadlockSearch {
 public:
  DeadlockSearch(const Profile& profile, const EventFilter& filter)
      : profile_(profile), filter_(filter) {}

  void Add(const SwitchRow& wait) {
    if (wait.lock.empty() || wait.woken == wait.left) return;
    for (; !wakes_.empty() && wakes_.top().first <= wait.left; wakes_.pop()) End(wakes_.top());
    if (!waiting_.try_emplace(wait.thread, wait).second) return;
    wakes_.emplace(wait.woken, wait.thread);
    if (wait.lock_address != 0) {
      Futex& futex = futexes_[KeyOf(wait)];
      futex = {wait.holder, futex.waiters + 1};
    }
    SearchFrom(wait);
  }

  std::vector<Deadlock> Take() && { return std::move(found_); }

 private:
  using Wake = std::pair<Nanoseconds, ThreadId>;
  struct Futex {
    std::optional<ThreadId> holder;
    size_t waiters = 0;
  };

  std::pair<ProcessId, uint64_t> KeyOf(const SwitchRow& wait) const {
    return {profile_.threads[wait.thread].process, wait.lock_address};
  }

  // A mutex that has waiters is never let go without a wake. The thread that is woken then takes
  // it, or else blocks again and so shows who has.
  void End(Wake wake) {
    const SwitchRow wait = waiting_.extract(wake.second).mapped();
    if (wait.lock_address == 0) return;
    const auto futex = futexes_.find(KeyOf(wait));
    std::optional<ThreadId>& holder = futex->second.holder;
    if (wait.waker_kind != "timer")
      holder = holder && wait.waker == holder ? std::optional(wait.thread) : std::nullopt;
    if (--futex->second.waiters == 0) futexes_.erase(futex);
  }

  void SearchFrom(const SwitchRow& start) {
    constexpr Nanoseconds kShortest = 10 * kMillisecond;
    constexpr size_t kLongestCycle = 256;
    Deadlock cycle{.from = start.left, .to = start.woken};
    for (const SwitchRow* wait = &start; cycle.to - cycle.from >= kShortest;) {
      cycle.waits.push_back(*wait);
      const std::optional<ThreadId> holder = cycle.waits.back().holder =
          wait->lock_address != 0 ? futexes_.at(KeyOf(*wait)).holder : wait->holder;
      if (holder == start.thread) return Note(std::move(cycle));
      const auto next = holder ? waiting_.find(*holder) : waiting_.end();
      if (next == waiting_.end() || cycle.waits.size() == std::min(waiting_.size(), kLongestCycle))
        return;
      wait = &next->second;
      cycle.to = std::min(cycle.to, wait->woken);
    }
  }

  void Note(Deadlock cycle) {
    std::vector<std::pair<ThreadId, std::string_view>> members;
    for (const SwitchRow& wait : cycle.waits) members.emplace_back(wait.thread, wait.lock);
    const auto is_selected = [&](const SwitchRow& wait) {
      return filter_.HasThread(wait.thread) && filter_.HasStack(wait.stack);
    };
    if (cycle.to <= filter_.from() || std::ranges::none_of(cycle.waits, is_selected)) return;
    std::ranges::sort(members);
    const auto [entry, is_new] = known_.try_emplace(members, found_.size());
    if (is_new) return found_.push_back(std::move(cycle));
    ++found_[entry->second].count;
  }

  const Profile& profile_;
  const EventFilter& filter_;
  absl::flat_hash_map<ThreadId, SwitchRow> waiting_;
  absl::flat_hash_map<std::pair<ProcessId, uint64_t>, Futex> futexes_;
  std::priority_queue<Wake, std::vector<Wake>, std::greater<>> wakes_;
  std::map<std::vector<std::pair<ThreadId, std::string_view>>, size_t> known_;
  std::vector<Deadlock> found_;
};

}  // namespace

// It reads all switches before the range too, since any wake may have changed a holder.
std::vector<Deadlock> FindDeadlocks(const Profile& profile, const EventFilter& filter) {
  const SwitchRows rows(profile);
  if (!rows.events().kind.FindField(waits::kHolderField)) return {};
  DeadlockSearch search(profile, filter);
  rows.ForEach({.to = filter.to()}, [&](const SwitchRow& row) { search.Add(row); });
  return std::move(search).Take();
}

}  // namespace cairn
