#include "capture/events/late_paths.h"

#include <fmt/format.h>
#include <sys/uio.h>

#include <filesystem>

#include "capture/running_tasks.h"

namespace cairn {

LatePaths::LatePaths(TraceContext& context)
    : context_(context), can_use_proc_(ProcShowsOwnNamespace()) {
  context.followed.on_exit.emplace_back([this](const ExitRecord& exit) {
    descriptors_.erase(exit.task.tid);
    strings_.erase(exit.task.tid);
  });
}

std::optional<Probe> LatePaths::StringProbe(const SystemCall& call) {
  const auto tracepoint = context_.tracefs.Find(fmt::format("syscalls:sys_enter_{}", call.name));
  if (!tracepoint) return std::nullopt;
  const auto field = std::ranges::find_if(tracepoint->fields, &TracepointField::IsText);
  if (field == tracepoint->fields.end()) return std::nullopt;
  Probe probe = tracepoint->MakeProbe(false);
  probe.handle = [this, text = *field](const RawEvent& event) {
    strings_[event.stack.task.tid] = text.Text(event.payload);
  };
  return probe;
}

// A descriptor that was opened before the recording, or by a parent, is looked up as it is now.
std::string LatePaths::PathOfDescriptor(uint32_t pid, int64_t descriptor) {
  const auto [entry, added] = descriptors_[pid].try_emplace(descriptor);
  if (added && can_use_proc_) {
    std::error_code ignored;
    const std::string path =
        std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", pid, descriptor), ignored);
    if (path.starts_with('/')) entry->second = path;
  }
  return entry->second;
}

// The copy of the stack is as it was. Other memory is read as it is now.
std::string LatePaths::ReadString(const RawEvent& event, uint64_t address) {
  std::string text(CAIRN_MAX_PAYLOAD_BYTES, '\0');
  const auto* hand_over = std::get_if<HandOver>(&event.stack.user);
  size_t copied = 0;
  for (; hand_over != nullptr && copied < text.size(); copied += sizeof(uint64_t)) {
    const std::optional<uint64_t> word =
        hand_over->memory->ReadWord(ProcessAddress(address + copied));
    if (!word) break;
    std::memcpy(&text[copied], &*word, sizeof *word);
  }
  const iovec here{text.data(), text.size()};
  const iovec there{std::bit_cast<void*>(address), text.size()};
  if (copied == 0)
    process_vm_readv(static_cast<pid_t>(event.stack.task.pid), &here, 1, &there, 1, 0);
  return text.substr(0, text.find('\0'));
}

void LatePaths::Enter(const RawEvent& event, Call& call) {
  const SystemCall& about = SystemCalls()[call.entry.number];
  const auto& arguments = call.entry.arguments;
  if (about.path != 0) call.path = ReadString(event, arguments[about.path - 1]);
  if (about.descriptor == 0) return;
  const auto descriptor = static_cast<int>(arguments[about.descriptor - 1]);
  if (descriptor >= 0) call.path = PathOfDescriptor(event.stack.task.pid, descriptor);
  // Whatever takes the number unseen, such as a socket, has no path.
  if (about.name == "close") descriptors_[event.stack.task.pid][descriptor].clear();
}

void LatePaths::Exit(TaskId task, Call& call) {
  const SystemCall& about = SystemCalls()[call.entry.number];
  const auto string = strings_.extract(task.tid);
  if (string && !string.mapped().empty() && about.path != 0) call.path = string.mapped();
  if (call.result < 0) return;
  if (about.name.starts_with("dup")) {
    const std::string path = PathOfDescriptor(task.pid, static_cast<int>(call.entry.arguments[0]));
    descriptors_[task.pid][*call.result] = path;
  } else if (about.path != 0 && (about.name.starts_with("open") || about.name == "creat")) {
    descriptors_[task.pid][*call.result] = call.path;
  }
}

}  // namespace cairn
