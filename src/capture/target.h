#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "ingest/records.h"

namespace cairn {

// Whom to record, with all the threads and children that they start.
struct Target {
  std::vector<TaskId> tasks;
  bool from_exec = false;      // They have yet to exec, and are recorded from then on.
  bool all_processes = false;  // Everything in the PID namespace but the recorder.
  uint32_t held_pid = 0;       // See CommandHold.
};

// The target's threads that are alive at the time of the record that is being delivered.
struct FollowedTasks {
  absl::flat_hash_map<uint32_t, uint32_t> pid_by_tid;
  bool all_processes = false;
  std::vector<std::function<void(const ForkRecord&)>> on_fork;
  std::vector<std::function<void(uint32_t pid, Nanoseconds)>> on_exec;
  std::vector<std::function<void(const ExitRecord&)>> on_exit;
  // A process has paused its own recording, or resumed it. The time counts from the start.
  std::vector<std::function<void(uint32_t pid, Nanoseconds, bool is_paused)>> on_pause;
  // These tasks have lost their perf events, and need new ones.
  std::vector<std::function<void(std::span<const TaskId>)>> on_rejoin;

  bool Has(uint32_t tid) const { return pid_by_tid.contains(tid); }
  bool IsLastOfProcess(TaskId task) const {
    return std::ranges::none_of(pid_by_tid, [&](const auto& other) {
      return other.second == task.pid && other.first != task.tid;
    });
  }
};

}  // namespace cairn
