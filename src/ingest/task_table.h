#pragma once

#include <absl/container/node_hash_map.h>

#include <deque>
#include <memory>

#include "binary/address_space.h"
#include "ingest/process_details.h"
#include "ingest/records.h"
#include "profile/builder.h"

namespace cairn {

// A thread's last stack, outermost frame first. The next one usually starts the same way.
struct RecentStack {
  struct Level {
    uint64_t packed = 0;
    FrameId frame = 0;
    StackId stack = 0;
    bool generated = false;  // Then the same address may be other code next time.
  };
  std::vector<Level> levels;
  StackEnd end = StackEnd::kRoot;
  Nanoseconds time = 0;
};

struct ProcessState {
  Process process;
  std::optional<ProcessId> id;  // It enters the profile with its first event.
  bool named_by_exec = false;
  bool fork_seen = false;  // Then its parent is the one that made it, and not one that adopted it.
  AddressSpace space;
  std::vector<Mapping> labelled;  // Those that were of modules with labels.
  // The fast walker's table, and how many modules had rules when it was published.
  std::pair<uint32_t, size_t> published;
};

struct ThreadState {
  Thread thread;
  std::optional<ThreadId> id;
  std::shared_ptr<ProcessState> process;
  std::optional<Nanoseconds> exited;
  RecentStack recent;
};

// The processes and threads that are alive, or were a moment ago.
class TaskTable {
 public:
  explicit TaskTable(ProfileBuilder& builder) : builder_(builder) {}

  void Add(const ForkRecord& record);
  void Add(const NameRecord& record);
  void Add(const ExitRecord& record);
  void Add(const DetailsRecord& record);
  void Map(uint32_t pid, const Mapping& mapping, std::string_view file_name);
  // Wine's loader takes the name of the first program that it maps.
  void NoteWindowsProgram(uint32_t pid, std::string_view file_name);

  // Makes up a task that no record announced.
  ThreadState& Find(TaskId task);
  ThreadId IdOf(TaskId task);

 private:
  std::shared_ptr<ProcessState> ProcessOf(uint32_t pid);
  void Rename(ProcessState& process, std::string_view name);
  void ForgetExited(Nanoseconds now);

  ProfileBuilder& builder_;
  absl::node_hash_map<uint32_t, ThreadState> threads_;
  absl::flat_hash_map<uint32_t, std::weak_ptr<ProcessState>> processes_;
  std::deque<ExitRecord> exits_;
};

}  // namespace cairn
