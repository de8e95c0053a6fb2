#include "capture/events/blocked_threads.h"

#include <absl/strings/str_split.h>
#include <bpf/bpf.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/task_status.h"
#include "capture/bpf/protocol.h"
#include "capture/running_tasks.h"
#include "machine/walks/stopped_thread_memory.h"

namespace cairn {
namespace {

uint64_t Hex(absl::string_view text) {
  return std::strtoull(std::string(text).c_str(), nullptr, 16);
}

bool IsBlocked(TaskId task) {
  const std::string stat = ReadFile(TaskFile(task, "stat")).value_or("");
  const size_t name_end = stat.rfind(") ");
  return name_end != std::string::npos && stat[name_end + 2] != 'R';
}

// `call` is a system call's number and its arguments.
uint64_t AwaitedFutex(std::span<const absl::string_view> call) {
  const uint64_t command = Hex(call[2]) & FUTEX_CMD_MASK;
  const bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
  return waits && call[0] == std::to_string(SYS_futex) ? Hex(call[1]) : 0;
}

}  // namespace

Probe BlockedThreads::RegistersProbe() {
  return {.name = "the list of tasks",
          .hook = Hook::kTaskList,
          .on_loaded = [this](int program, uint16_t /*index*/) { program_ = program; }};
}

void BlockedThreads::ListRegisters() {
  const std::optional<int> program = std::exchange(program_, std::nullopt);
  if (!program) return;
  const FileDescriptor link(bpf_link_create(*program, 0, BPF_TRACE_ITER, nullptr));
  const FileDescriptor list(bpf_iter_create(link.get()));
  for (cairn_task_registers task{}; read(list.get(), &task, sizeof task) == sizeof task;) {
    Listed& listed = listed_[task.tid];
    listed.thread_pointer = task.thread_pointer;
    for (size_t number = 0; number < std::size(task.registers); ++number)
      listed.registers.Set(static_cast<Register>(number), task.registers[number]);
  }
}

std::shared_ptr<RuntimeStack> BlockedThreads::ReadInterpreter(TaskId task, uint64_t futex,
                                                              ProcessRange stack,
                                                              const ProcessMemory& memory) {
  ThreadState& thread = ingest_.StateOf(task);
  const Interpreter* interpreter = thread.process->interpreter.get();
  const auto listed = listed_.find(task.tid);
  if (interpreter == nullptr || listed == listed_.end()) return nullptr;
  if (!native_reader_) native_reader_.emplace();
  const std::span<const uint64_t> section = native_reader_->Read(
      interpreter->description,
      {task.pid, listed->second.thread_pointer, futex, task.tid == task.pid, stack},
      [&](ProcessAddress address, std::span<uint8_t> bytes) {
        return memory.Read(address, bytes) == bytes.size();
      });
  std::shared_ptr<RuntimeStack> frames =
      ingest_.interpreters().Decode(reader_, section, thread, Now());
  if (frames) ingest_.interpreters().Adopt(*frames, thread);
  return frames;
}

std::optional<Departure> BlockedThreads::DepartureOf(TaskId task, bool walk) {
  const auto count_sleeps = [&] { return TaskStatusNumber(task.tid, "voluntary_ctxt_switches"); };
  const auto sleeps = count_sleeps();
  if (!IsBlocked(task)) return std::nullopt;
  // The line ends with the stack pointer and the pc.
  const std::string call = walk ? ReadFile(TaskFile(task, "syscall")).value_or("") : "";
  const std::vector<absl::string_view> words = absl::StrSplit(call, ' ');
  if (words.size() < 3) return Departure();
  const uint64_t sp = Hex(words[words.size() - 2]);
  const uint64_t pc = Hex(words.back());
  if (sp == 0) return Departure{StackKey(EmptyStack(StackEnd::kNoUserStack))};

  ListRegisters();
  const Architecture& host = HostArchitecture();
  // The walk can take long, and the thread may wake meanwhile.
  constexpr size_t kCopiedBytes = 64 << 10;
  Processes& processes = ingest_.binaries().processes();
  const std::unique_ptr<ProcessMemory> process = processes.OpenMemory(task.tid);
  std::vector<uint8_t> bytes(kCopiedBytes);
  bytes.resize(process ? process->Read(ProcessAddress(sp), bytes) : 0);
  const ProcessRange copied{ProcessAddress(sp), ProcessAddress(sp + bytes.size())};
  const auto runtime =
      process ? ReadInterpreter(task, AwaitedFutex(words), copied, *process) : nullptr;
  const auto has_slept_on = [&] { return IsBlocked(task) && count_sleeps() == sleeps; };
  const Departure unread{StackKey(EmptyStack(StackEnd::kUnreadableStack))};
  if (!has_slept_on()) return unread;
  const StoppedThreadMemory memory({{{ProcessAddress(sp), bytes}}, false}, processes, task.tid);
  HandOver hand_over{.memory = &memory, .code = {.is_held_still = true}};
  if (const auto listed = listed_.extract(task.tid); listed &&
                                                     listed.mapped().registers.Get(host.sp) == sp &&
                                                     listed.mapped().registers.Get(host.pc) == pc) {
    hand_over.registers = listed.mapped().registers;
  }
  hand_over.registers.Set(host.sp, sp);
  hand_over.registers.Set(host.pc, pc);
  Departure departure =
      ingest_.Depart({.time = Now(), .task = task, .user = hand_over, .runtime = runtime});
  if (!memory.has_left_copy() || has_slept_on()) return departure;
  Ingest::Arrive(ingest_.StateOf(task));
  return unread;
}

}  // namespace cairn
