#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>
#include <tuple>

#include "profile/builder.h"

namespace cairn {

// Processes and threads for formats that name them anew with every event.
class TaskIndex {
 public:
  explicit TaskIndex(ProfileBuilder& builder) : builder_(builder) {}

  ThreadId ThreadOf(uint32_t pid, std::string_view process_name, uint32_t tid,
                    std::string_view thread_name) {
    const auto [process, new_process] = processes_.try_emplace({pid, std::string(process_name)});
    if (new_process) process->second = builder_.AddProcess({pid, std::string(process_name)});
    const auto [thread, new_thread] =
        threads_.try_emplace({process->second, tid, std::string(thread_name)});
    if (new_thread) {
      thread->second = builder_.AddThread({tid, process->second, std::string(thread_name)});
    }
    return thread->second;
  }

 private:
  ProfileBuilder& builder_;
  absl::flat_hash_map<std::pair<uint32_t, std::string>, ProcessId> processes_;
  absl::flat_hash_map<std::tuple<ProcessId, uint32_t, std::string>, ThreadId> threads_;
};

}  // namespace cairn
