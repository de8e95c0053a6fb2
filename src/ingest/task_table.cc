#include "ingest/task_table.h"

#include <fmt/core.h>

namespace cairn {
namespace {

constexpr size_t kLongestTaskName = 15;

}  // namespace

std::shared_ptr<ProcessState> TaskTable::ProcessOf(uint32_t pid) {
  std::shared_ptr<ProcessState> process = processes_[pid].lock();
  if (!process) {
    process = std::make_shared<ProcessState>();
    process->process = {pid, pid == 0 ? "swapper" : fmt::format(":{}", pid)};
    processes_[pid] = process;
  }
  return process;
}

ThreadState& TaskTable::Find(TaskId task) {
  ThreadState& state = threads_[task.tid];
  if (!state.process || state.process->process.pid != task.pid) {
    state = {.process = ProcessOf(task.pid)};
    state.thread = {.tid = task.tid, .name = state.process->process.name};
  }
  return state;
}

ThreadId TaskTable::IdOf(TaskId task) {
  ThreadState& state = Find(task);
  ProcessState& process = *state.process;
  if (!process.id) process.id = builder_.AddProcess(process.process);
  if (!state.id || state.thread.process != *process.id) {
    state.thread.process = *process.id;
    state.id = builder_.AddThread(state.thread);
  }
  return *state.id;
}

void TaskTable::Add(const ForkRecord& record) {
  const ThreadState& parent = Find(record.parent);
  ThreadState child{.thread = {.tid = record.child.tid, .name = parent.thread.name},
                    .process = parent.process};
  if (record.child.pid != record.parent.pid) {
    if (record.child.pid == record.child.tid) processes_.erase(record.child.pid);
    child.process = ProcessOf(record.child.pid);
  }
  if (record.child.pid != record.parent.pid && record.child.pid == record.child.tid) {
    const Process& from = parent.process->process;
    child.process->process = {.pid = record.child.pid,
                              .name = from.name,
                              .parent = record.parent.pid,
                              .command_line = from.command_line,
                              .cgroup = from.cgroup,
                              .container = from.container};
    child.process->fork_seen = true;
    child.process->labelled = parent.process->labelled;
    for (Mapping mapping : parent.process->space.MappingsAt(record.time)) {
      mapping.since = 0;
      child.process->space.Map(mapping);
    }
  }
  threads_[record.child.tid] = std::move(child);
}

void TaskTable::Rename(ProcessState& process, std::string_view name) {
  process.process.name = name;
  if (process.id) builder_.SetProcess(*process.id, process.process);
}

void TaskTable::Add(const NameRecord& record) {
  ThreadState& state = Find(record.task);
  ProcessState& process = *state.process;
  if (record.exec) {
    process.id.reset();
    process.space.Clear(record.time);
    process.labelled.clear();
    process.process.command_line.clear();
    // A process is often moved to another cgroup just before its exec.
    process.process.cgroup.clear();
    process.process.container.clear();
    state.id.reset();
    state.exited.reset();
  }
  if (record.exec || (record.task.tid == record.task.pid && !process.named_by_exec)) {
    Rename(process, record.name);
  }
  process.named_by_exec |= record.exec;
  state.thread.name = record.name;
  if (state.id) builder_.SetThread(*state.id, state.thread);
}

void TaskTable::Add(const DetailsRecord& record) {
  ProcessState& state = *Find({record.pid, record.pid}).process;
  Process& process = state.process;
  // An exec clears the command line. If another is there, the record of this exec was lost, and the
  // events so far belong to the earlier program.
  if (record.at_exec && !process.command_line.empty() &&
      process.command_line != record.command_line) {
    state.id.reset();
  }
  if (record.at_exec || process.command_line.empty()) process.command_line = record.command_line;
  if (record.parent && !state.fork_seen) process.parent = *record.parent;
  if (!record.cgroup.empty()) {
    process.cgroup = record.cgroup;
    process.container = ContainerOf(record.cgroup);
  }
  if (state.id) builder_.SetProcess(*state.id, process);
}

void TaskTable::Map(uint32_t pid, const Mapping& mapping, std::string_view file_name) {
  ProcessState& process = *Find({pid, pid}).process;
  process.space.Map(mapping);
  const std::string& name = process.process.name;
  if (name.size() == kLongestTaskName && file_name.starts_with(name)) Rename(process, file_name);
}

void TaskTable::NoteWindowsProgram(uint32_t pid, std::string_view file_name) {
  ProcessState& process = *Find({pid, pid}).process;
  if (process.process.name.starts_with("wine") && !process.process.name.ends_with(".exe"))
    Rename(process, file_name);
}

void TaskTable::Add(const ExitRecord& record) {
  Find(record.task).exited = record.time;
  exits_.push_back(record);
  ForgetExited(record.time);
}

// A task is still sampled for a moment after its exit is announced.
void TaskTable::ForgetExited(Nanoseconds now) {
  for (; exits_.front().time + AddressSpace::kHistory < now; exits_.pop_front()) {
    const auto [time, task] = exits_.front();
    const auto thread = threads_.find(task.tid);
    if (thread != threads_.end() && thread->second.exited == time) threads_.erase(thread);
    if (processes_[task.pid].expired()) processes_.erase(task.pid);
  }
}

}  // namespace cairn
