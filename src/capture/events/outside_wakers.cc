#include "capture/events/outside_wakers.h"

#include "capture/running_tasks.h"

namespace cairn {

OutsideWakers::OutsideWakers(Ingest& ingest)
    : ingest_(ingest), can_use_proc_(ProcShowsOwnNamespace()) {}

// Such a thread has no ID here.
ThreadKey OutsideWakers::OutsideNamespace(std::string_view name) {
  const auto [entry, added] = by_name_.try_emplace(name.empty() ? "[outside]" : std::string(name));
  if (added) entry->second = ingest_.AddOutsider(entry->first);
  return entry->second;
}

ThreadKey OutsideWakers::Introduce(TaskId task, std::string_view name, Nanoseconds time) {
  if (task.pid == 0) return OutsideNamespace(name);
  // No event announces its new mappings, so they are read again now and then.
  Seen& seen = by_tid_[task.tid];
  if (seen.time != 0 && seen.time + kSecond > time && (name.empty() || name == seen.name)) {
    return ingest_.ThreadOf(task);
  }
  const auto name_of = [&](TaskId of) { return can_use_proc_ ? ThreadName(of) : std::nullopt; };
  const std::string thread = name.empty() ? name_of(task).value_or(seen.name) : std::string(name);
  if (thread != seen.name) {
    const TaskId leader{task.pid, task.pid};
    if (task.tid != task.pid)
      ingest_.Add(NameRecord{time, leader, name_of(leader).value_or(thread)});
    ingest_.Add(NameRecord{time, task, thread, task.tid == task.pid && !seen.name.empty()});
  }
  if (can_use_proc_) AnnounceMappings(task.pid, time, ingest_);
  seen = {thread, time};
  return ingest_.ThreadOf(task);
}

}  // namespace cairn
