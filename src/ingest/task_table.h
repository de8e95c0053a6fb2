#pragma once

#include <absl/container/node_hash_map.h>

#include <deque>
#include <memory>

#include "ingest/mapping_gaps.h"
#include "ingest/process_details.h"
#include "ingest/records.h"
#include "ingest/runtimes/interpreter.h"
#include "ingest/runtimes/java_runtime.h"
#include "ingest/runtimes/lock_holders.h"
#include "ingest/segments/keys.h"
#include "ingest/stacks/recent_stack.h"
#include "machine/walks/walk_queue.h"

namespace cairn {

namespace v8 {
class Isolate;
}

struct ProcessState {
  std::shared_ptr<RecordedProcess> recorded;  // Another one after each exec.
  bool named_by_exec = false;
  bool fork_seen = false;   // Then its parent is the one that made it, and not one that adopted it.
  std::string last_cgroup;  // It outlasts an exec.
  ProcessCode code;
  MappingTrust trust;
  std::shared_ptr<const Interpreter> interpreter;  // May be null.
  std::shared_ptr<JavaRuntime> java;               // May be null.
  const char* advice = nullptr;                    // Its runtime's on generated code. May be null.
  Nanoseconds unread_until = 0;                    // When the reader was told of that interpreter.
  bool has_constants_paged_in = false;             // Those of its interpreter.
  bool is_paused = false;                          // It has asked that its events be left out.
  LockHolders lock_holders;
  // For its stacks on workers, and for those on the replay thread. Each is made when first needed.
  std::shared_ptr<WalkQueue::Line> line;
  std::unique_ptr<StackChecker> checker;
  Nanoseconds last_sweep = 0;
  std::optional<Nanoseconds> found_ended;

  uint32_t pid() const { return recorded->get().pid; }
  const std::string& name() const { return recorded->get().name; }
};

struct ThreadState {
  std::shared_ptr<RecordedThread> recorded;
  std::shared_ptr<ProcessState> process;
  Nanoseconds started = 0;  // Zero if that was not seen.
  std::optional<Nanoseconds> exited;
  uint64_t off_cpu_record = 0;           // Its interpreter's record of it, while it is off its CPU.
  std::shared_ptr<v8::Isolate> isolate;  // Null until it has run JavaScript.
  uint8_t naming_tries = 0;              // To get its whole name from a JVM.
  std::shared_ptr<RecentStack> recent = std::make_shared<RecentStack>();
  StackKey last_held;  // Saves making a key for a stack that repeats.
};

// The processes and threads that are alive, or were a moment ago. The replay thread owns it.
class TaskTable {
 public:
  explicit TaskTable(ProfileBuilder& builder) : builder_(builder) {}

  void Add(const ForkRecord& record);
  void Add(const NameRecord& record);
  void Add(const ExitRecord& record);
  void Add(const DetailsRecord& record);
  // The kernel cuts a process's name short, and the file of its program has the rest.
  void NoteMappedFile(ProcessState& process, std::string_view file_name);
  // Wine's loader takes the name of the first program that it maps.
  void NoteWindowsProgram(ProcessState& process, std::string_view file_name);

  // Makes up a task that no record announced.
  ThreadState& Find(TaskId task);
  // They last until the next record. Some may have ended a moment ago.
  std::vector<const Process*> ListProcesses() const;
  // A thread, in a process of its own, that has a name but no ID here.
  ThreadKey AddOutsider(const std::string& name);
  // Forgets the tasks that ended a while before `now`, also if their exits were never announced,
  // and the mappings that were replaced by then.
  void Sweep(Nanoseconds now, const Processes& processes);

 private:
  std::shared_ptr<ProcessState> ProcessOf(uint32_t pid);
  std::shared_ptr<RecordedProcess> NewProcess(Process process);
  std::shared_ptr<RecordedThread> NewThread(uint32_t tid, std::string name,
                                            std::shared_ptr<RecordedProcess> process);
  void Rename(ProcessState& process, std::string_view name);
  void ForgetExited(Nanoseconds now);

  ProfileBuilder& builder_;
  absl::node_hash_map<uint32_t, ThreadState> threads_;
  absl::flat_hash_map<uint32_t, std::weak_ptr<ProcessState>> processes_;
  std::deque<ExitRecord> exits_;
  uint64_t last_process_key_ = 0;
  uint64_t last_thread_key_ = 0;
};

}  // namespace cairn
