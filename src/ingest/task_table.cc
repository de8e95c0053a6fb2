#include "ingest/task_table.h"

#include <fmt/core.h>

#include "machine/binaries/generated_code.h"

namespace cairn {
namespace {

constexpr size_t kLongestTaskName = 15;

}  // namespace

std::shared_ptr<RecordedProcess> TaskTable::NewProcess(Process process) {
  process.key = ++last_process_key_;
  return std::make_shared<RecordedProcess>(std::move(process));
}

std::shared_ptr<RecordedThread> TaskTable::NewThread(uint32_t tid, std::string name,
                                                     std::shared_ptr<RecordedProcess> process) {
  return std::make_shared<RecordedThread>(
      Thread{.tid = tid, .name = std::move(name), .key = ++last_thread_key_}, std::move(process));
}

ThreadKey TaskTable::AddOutsider(const std::string& name) {
  return ThreadKey(NewThread(0, name, NewProcess({0, name})));
}

std::vector<const Process*> TaskTable::ListProcesses() const {
  std::vector<const Process*> all;
  for (const auto& [pid, state] : processes_) {
    if (const auto process = state.lock()) all.push_back(&process->recorded->get());
  }
  return all;
}

std::shared_ptr<ProcessState> TaskTable::ProcessOf(uint32_t pid) {
  std::shared_ptr<ProcessState> process = processes_[pid].lock();
  if (!process) {
    process = std::make_shared<ProcessState>();
    process->recorded = NewProcess({pid, pid == 0 ? "swapper" : fmt::format(":{}", pid)});
    processes_[pid] = process;
  }
  return process;
}

ThreadState& TaskTable::Find(TaskId task) {
  ThreadState& state = threads_[task.tid];
  if (!state.process || state.process->pid() != task.pid) {
    state = {.process = ProcessOf(task.pid)};
    state.recorded = NewThread(task.tid, state.process->name(), state.process->recorded);
  } else if (&state.recorded->process() != state.process->recorded.get()) {
    // Its process has called exec.
    state.recorded = NewThread(task.tid, state.recorded->get().name, state.process->recorded);
  }
  return state;
}

void TaskTable::Add(const ForkRecord& record) {
  const ThreadState& parent = Find(record.parent);
  const bool is_new_process =
      record.child.pid != record.parent.pid && record.child.pid == record.child.tid;
  if (is_new_process) processes_.erase(record.child.pid);
  ThreadState child{.process = record.child.pid == record.parent.pid ? parent.process
                                                                     : ProcessOf(record.child.pid)};
  if (is_new_process) {
    Process forked = parent.process->recorded->get();
    forked.pid = record.child.pid;
    forked.parent = record.parent.pid;
    child.process->recorded = NewProcess(std::move(forked));
    child.process->last_cgroup = parent.process->last_cgroup;
    child.process->fork_seen = true;
    child.process->code.Inherit(parent.process->code, record.time);
    child.process->trust = parent.process->trust.ForChild();
    child.process->interpreter = parent.process->interpreter;
    child.process->unread_until = parent.process->unread_until;
    child.process->advice = parent.process->advice;
    child.isolate = parent.isolate;
  }
  child.recorded =
      NewThread(record.child.tid, parent.recorded->get().name, child.process->recorded);
  child.started = record.time;
  threads_[record.child.tid] = std::move(child);
}

void TaskTable::Rename(ProcessState& process, std::string_view name) {
  process.recorded->Change(builder_, [&](Process& changed) { changed.name = name; });
}

void TaskTable::Add(const NameRecord& record) {
  ThreadState& state = Find(record.task);
  ProcessState& process = *state.process;
  if (record.exec) {
    // The cgroup is dropped too, since a process is often moved to another just before its exec.
    process.recorded = NewProcess({.pid = process.pid(), .parent = process.recorded->get().parent});
    process.code.Clear(record.time);
    process.interpreter = nullptr;
    process.advice = nullptr;
    state.isolate = nullptr;
    process.lock_holders = {};
    process.trust.NoteExec(record.time);
    process.found_ended.reset();
    state.recorded = NewThread(record.task.tid, record.name, process.recorded);
    state.exited.reset();
  }
  if (record.exec || (record.task.tid == record.task.pid && !process.named_by_exec)) {
    Rename(process, record.name);
  }
  process.named_by_exec |= record.exec;
  state.naming_tries = 0;
  state.recorded->Rename(builder_, record.name);
}

void TaskTable::Add(const DetailsRecord& record) {
  const ThreadState& main_thread = Find({record.pid, record.pid});
  ProcessState& state = *main_thread.process;
  // The kernel reports a set-ID program's start as an exit, and then nothing more.
  if (record.at_exec && main_thread.exited)
    state.trust.NoteUnseenChange(record.time, StackEnd::kSetIdStart);
  // An exec clears the command line. If another is there, the record of this exec was lost, and the
  // events so far belong to the earlier program.
  if (const Process& known = state.recorded->get();
      record.at_exec && !known.command_line.empty() && known.command_line != record.command_line) {
    state.recorded = NewProcess(known);
  }
  state.recorded->Change(builder_, [&](Process& process) {
    if (record.at_exec || process.command_line.empty()) process.command_line = record.command_line;
    if (record.parent && !state.fork_seen) process.parent = *record.parent;
    if (!record.cgroup.empty()) state.last_cgroup = record.cgroup;
    if ((record.cgroup.empty() && !record.has_same_cgroup) || process.cgroup == state.last_cgroup)
      return;
    process.cgroup = state.last_cgroup;
    process.container = ContainerOf(process.cgroup);
  });
}

void TaskTable::NoteMappedFile(ProcessState& process, std::string_view file_name) {
  if (process.name().size() == kLongestTaskName && file_name.starts_with(process.name()))
    Rename(process, file_name);
}

void TaskTable::NoteWindowsProgram(ProcessState& process, std::string_view file_name) {
  if (process.name().starts_with("wine") && !process.name().ends_with(".exe"))
    Rename(process, file_name);
}

void TaskTable::Add(const ExitRecord& record) {
  ThreadState& state = Find(record.task);
  state.exited = record.time;
  // The JVM writes its perf map as it exits, and whoever started it may delete the map next.
  if (const auto& generated = state.process->code.generated; generated && generated->files())
    generated->files()->PerfMapBytes();
  exits_.push_back(record);
  ForgetExited(record.time);
}

// A task is still sampled for a moment after its exit is announced.
void TaskTable::ForgetExited(Nanoseconds now) {
  for (; !exits_.empty() && exits_.front().time + kMappingHistory < now; exits_.pop_front()) {
    const auto [time, task] = exits_.front();
    const auto thread = threads_.find(task.tid);
    if (thread != threads_.end() && thread->second.exited == time) threads_.erase(thread);
    if (processes_[task.pid].expired()) processes_.erase(task.pid);
  }
}

void TaskTable::Sweep(Nanoseconds now, const Processes& processes) {
  constexpr Nanoseconds kAskEvery = 2 * kSecond;
  ForgetExited(now);
  absl::erase_if(threads_, [&](const auto& entry) {
    ProcessState& process = *entry.second.process;
    if (process.last_sweep + kAskEvery <= now) {
      process.last_sweep = now;
      process.code.ForgetHistory(now);
      const auto owner = processes_.find(process.pid());
      const bool lost_its_id = owner == processes_.end() || owner->second.lock().get() != &process;
      const auto ended = lost_its_id ? std::optional(now) : processes.EndedBy(process.pid());
      if (!ended || !process.found_ended) process.found_ended = ended;
    }
    return process.found_ended && *process.found_ended + kMappingHistory < now;
  });
  absl::erase_if(processes_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace cairn
