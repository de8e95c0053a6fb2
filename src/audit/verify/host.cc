#include "audit/verify/host.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <ucontext.h>

#include <array>

#include "unwind/architecture.h"

namespace cairn::verify::host {

bool MoveRegisterSet(bool write, pid_t thread, int set, void* data, size_t size) {
  iovec buffer{data, size};
  return ptrace(write ? PTRACE_SETREGSET : PTRACE_GETREGSET, thread, intptr_t{set}, &buffer) == 0 &&
         buffer.iov_len == size;
}

void SetPc(pid_t thread, ProcessAddress pc) {
  std::array<uint64_t, sizeof(user_regs_struct) / sizeof(uint64_t)> registers{};
  if (!MoveRegisterSet(false, thread, NT_PRSTATUS, registers.data(), sizeof registers)) return;
  registers[kLayout.pc_in_registers / sizeof(uint64_t)] = pc.value;
  MoveRegisterSet(true, thread, NT_PRSTATUS, registers.data(), sizeof registers);
}

SignalFrame ReadSignalFrame(const Registers& registers, const Memory& memory) {
  const ProcessAddress context(*registers.Get(HostArchitecture().sp) + kLayout.context_above_sp);
  const auto read = [&](size_t offset) {
    return ProcessAddress(memory.ReadWord(context + offset).value_or(0));
  };
  const ProcessAddress stack = read(offsetof(ucontext_t, uc_stack.ss_sp));
  return {read(kLayout.pc_in_context),
          read(kLayout.sp_in_context),
          {stack, stack + read(offsetof(ucontext_t, uc_stack.ss_size)).value}};
}

}  // namespace cairn::verify::host
