#include "analysis/waiting/waits_json.h"

#include <ranges>

#include "analysis/stacks/path_text.h"

namespace cairn {

Json& SetWaitTimes(const WaitTimes& times, Json& entry) {
  return entry.Set("count", times.count)
      .Set("wait_ms", InUnits(times.blocked, kMillisecond))
      .Set("ready_ms", InUnits(times.ready, kMillisecond))
      .Set("longest_ms", InUnits(times.longest, kMillisecond))
      .Set("open", times.open);
}

Json WaitsJson::OfOneThread(const WaitTotal& wait) {
  Json entry = Json::Object();
  SetThread(profile_, *wait.threads.begin(), entry).Set("state", wait.state);
  return SetWaitTimes(wait.times, entry)
      .Set("stack", StackJson(wait.stack))
      .Set("wakers", WakersOf(wait, false));
}

Json WaitsJson::OfAllThreads(const WaitTotal& wait) {
  Json locks = Json::Array();
  for (const auto& [lock, times] : wait.locks) {
    Json entry = Json::Object({{"lock", lock}});
    locks.Push(SetWaitTimes(times, entry));
  }
  Json entry = Json::Object(
      {{"kind", NameOf(wait.kind)}, {"state", wait.state}, {"threads", ToJson(wait.threads)}});
  return SetWaitTimes(wait.times, entry)
      .Set("locks", locks)
      .Set("stack", StackJson(wait.stack))
      .Set("wakers", WakersOf(wait, true));
}

Json WaitsJson::ToJson(const LockTotal& lock) {
  Json entry = Json::Object(
      {{"lock", lock.name}, {"kind", NameOf(lock.kind)}, {"threads", ToJson(lock.threads)}});
  return SetWaitTimes(lock.times, entry).Set("stack", StackJson(lock.stack));
}

Json WaitsJson::ToJson(const Deadlock& deadlock) {
  Json members = Json::Array();
  for (const SwitchRow& wait : deadlock.waits) {
    Json entry = Json::Object();
    members.Push(SetThread(profile_, wait.thread, entry)
                     .Set("lock", wait.lock)
                     .Set("holder_tid", profile_.threads[wait.holder.value()].tid)
                     .Set("stack", StackJson(wait.stack)));
  }
  return Json::Object({{"from_s", InUnits(deadlock.from, kSecond)},
                       {"to_s", InUnits(deadlock.to, kSecond)},
                       {"count", deadlock.count},
                       {"threads", members}});
}

Json WaitsJson::StackJson(StackId stack) {
  return cairn::StackJson(paths_, paths_.PathOf(stack), form_);
}

Json WaitsJson::ToJson(const std::set<ThreadId>& threads) const {
  Json list = Json::Array();
  for (const ThreadId thread : threads) {
    Json entry = Json::Object();
    list.Push(SetThread(profile_, thread, entry));
  }
  return list;
}

Json WaitsJson::WakersOf(const WaitTotal& wait, bool are_merged) {
  Json wakers = Json::Array();
  for (const WakerTotal& waker : wait.wakers) {
    Json entry = Json::Object({{"kind", waker.kind}});
    if (are_merged) entry.Set("threads", ToJson(waker.threads));
    if (!are_merged && !waker.threads.empty()) SetThread(profile_, *waker.threads.begin(), entry);
    wakers.Push(SetWaitTimes(waker.times, entry).Set("stack", StackJson(waker.stack)));
  }
  return wakers;
}

Json WaitsJson::Of(const WaitSummary& summary, const std::vector<Deadlock>& deadlocks,
                   size_t limit) {
  const auto list = [&](const auto& all, auto describe) {
    Json entries = Json::Array();
    for (const auto& one : all | std::views::take(std::min(limit, all.size())))
      entries.Push(describe(one));
    return entries;
  };
  const auto plain = [&](const auto& one) { return ToJson(one); };
  WaitTimes total = summary.blocking;
  total.Add(summary.preemption);
  Json document = Json::Document({});
  return SetWaitTimes(total, document)
      .Set("waits", list(summary.by_thread, std::bind_front(&WaitsJson::OfOneThread, this)))
      .Set("merged", list(summary.by_stack, std::bind_front(&WaitsJson::OfAllThreads, this)))
      .Set("locks", list(summary.by_lock, plain))
      .Set("deadlocks", list(deadlocks, plain));
}

}  // namespace cairn
