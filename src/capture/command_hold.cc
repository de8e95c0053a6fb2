#include "capture/command_hold.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <utility>

namespace cairn {

CommandHold::CommandHold(uint32_t pid)
    : pid_(pid), process_(pid != 0 ? static_cast<int>(syscall(SYS_pidfd_open, pid, 0)) : -1) {}

CommandHold::~CommandHold() {
  if (is_left_stopped_) Continue();
}

void CommandHold::Disarm() {
  if (uint32_t* variable = std::exchange(variable_, nullptr))
    is_left_stopped_ = std::atomic_ref(*variable).exchange(0) == 0;
}

void CommandHold::Arm(uint32_t& variable) {
  if (!process_ || holds_left_-- == 0) return;
  variable_ = &variable;
  std::atomic_ref(variable).store(pid_);
}

void CommandHold::LetGo(bool has_interpreter) {
  if (variable_ == nullptr || std::atomic_ref(*variable_).load() != 0) return;
  uint32_t& variable = *std::exchange(variable_, nullptr);
  if (!has_interpreter) Arm(variable);
  Continue();
}

void CommandHold::Continue() const {
  syscall(SYS_pidfd_send_signal, process_.get(), SIGCONT, nullptr, 0);
}

}  // namespace cairn
