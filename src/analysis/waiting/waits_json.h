#pragma once

#include "analysis/latency/path_words.h"
#include "analysis/waiting/deadlocks.h"
#include "analysis/waits.h"
#include "base/json.h"

namespace cairn {

// Sets count, wait_ms, ready_ms, longest_ms and open.
Json& SetWaitTimes(const WaitTimes& times, Json& entry);

// What `cairn waits --json` prints, and its parts. The profile must outlive it.
class WaitsJson {
 public:
  explicit WaitsJson(const Profile& profile, StackForm form = StackForm::kFrames)
      : profile_(profile), paths_(profile), form_(form) {}

  // Each list has at most `limit` entries.
  Json Of(const WaitSummary& summary, const std::vector<Deadlock>& deadlocks, size_t limit);
  Json OfAllThreads(const WaitTotal& wait);
  Json ToJson(const LockTotal& lock);
  Json ToJson(const Deadlock& deadlock);

 private:
  Json OfOneThread(const WaitTotal& wait);
  Json StackJson(StackId stack);
  Json ToJson(const std::set<ThreadId>& threads) const;
  Json WakersOf(const WaitTotal& wait, bool are_merged);

  const Profile& profile_;
  CallPaths paths_;
  StackForm form_;
};

}  // namespace cairn
