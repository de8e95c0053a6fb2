#include "analysis/waiting/deadlocks.h"

#include <deque>
#include <set>

#include "ingest/wait_joiner.h"
#include "support/property.h"

namespace cairn {
namespace {

// Four threads take and release three mutexes at random, and each release goes to the first waiter.
TEST(DeadlockProperty, ACycleIsReportedIfAndOnlyIfThereIsOne) {
  test::ExpectProperty([](const std::vector<uint8_t>& steps) {
    constexpr ThreadId kThreads = 4;
    struct Mutex {
      std::optional<ThreadId> holder;
      std::deque<ThreadId> waiters;
    };
    ProfileBuilder builder;
    const ProcessId process = builder.AddProcess({1});
    WaitJoiner joiner(builder, /*with_locks=*/true);
    for (ThreadId id = 0; id < kThreads; ++id)
      joiner.SwitchIn(ThreadKey(builder.AddThread({id + 1, process})), 0);
    std::array<Mutex, 3> mutexes;
    std::array<const Mutex*, kThreads> awaited{};
    Nanoseconds now = 0;
    for (const uint8_t step : steps) {
      const ThreadId thread = step % kThreads;
      const size_t index = step / kThreads % mutexes.size();
      Mutex& mutex = mutexes.at(index);
      now += 20 * kMillisecond;
      if (awaited.at(thread) != nullptr) continue;
      if (!mutex.holder || (mutex.holder == thread && mutex.waiters.empty())) {
        mutex.holder = mutex.holder ? std::nullopt : std::optional(thread);
      } else if (mutex.holder == thread) {
        const ThreadId next = mutex.waiters.front();
        mutex.waiters.pop_front();
        mutex.holder = next;
        awaited.at(next) = nullptr;
        joiner.Wake(ThreadKey(next), now, {WakerKind::kThread, ThreadKey(thread)});
        joiner.SwitchIn(ThreadKey(next), now);
      } else {
        mutex.waiters.push_back(thread);
        awaited.at(thread) = &mutex;
        const AwaitedLock lock{std::make_shared<TextKey>("mutex"), 64 * (index + 1),
                               ThreadKey(*mutex.holder)};
        joiner.SwitchOut(ThreadKey(thread), now, {.lock = std::make_shared<AwaitedLock>(lock)},
                         SwitchState::kBlocked);
      }
    }
    joiner.Finish(now + kSecond);

    std::set<ThreadId> in_cycles;
    for (ThreadId start = 0; start < kThreads; ++start) {
      for (ThreadId at = start, turn = 0; awaited.at(at) != nullptr && turn < kThreads; ++turn) {
        at = awaited.at(at)->holder.value();
        if (at == start) in_cycles.insert(start);
      }
    }
    const Profile profile = std::move(builder).Finish();
    std::set<ThreadId> reported;
    for (const Deadlock& deadlock : FindDeadlocks(profile, EventFilter(profile, {}))) {
      for (const SwitchRow& wait : deadlock.waits) reported.insert(wait.thread);
    }
    RC_ASSERT(reported == in_cycles);
  });
}

}  // namespace
}  // namespace cairn
