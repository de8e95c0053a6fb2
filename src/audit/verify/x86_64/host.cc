#ifdef __x86_64__

#include "audit/verify/host.h"

#include <elf.h>
#include <sys/user.h>
#include <ucontext.h>

#include "base/error.h"
#include "base/file_descriptor.h"

namespace cairn::verify::host {

const std::string_view kBreakpoint = "\xcc";
const uint64_t kBreakpointAdvance = 1;
const ShadowFormat kShadowFormat = ShadowFormat::kCet;
const Layout kLayout = {.pc_in_registers = offsetof(user_regs_struct, rip),
                        .context_above_sp = sizeof(uint64_t),
                        .pc_in_context = offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]),
                        .sp_in_context = offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])};

std::optional<Registers> ReadRegisters(pid_t thread) {
  user_regs_struct in{};
  errno = 0;
  if (!MoveRegisterSet(false, thread, NT_PRSTATUS, &in, sizeof in)) {
    if (errno == 0) Fail("the command is not a 64-bit program");
    return std::nullopt;
  }
  Registers registers;
  Register number = 0;
  for (const uint64_t value :
       {in.rax, in.rdx, in.rcx, in.rbx, in.rsi, in.rdi, in.rbp, in.rsp, in.r8, in.r9, in.r10,
        in.r11, in.r12, in.r13, in.r14, in.r15, in.rip}) {
    registers.Set(number++, value);
  }
  return registers;
}

std::vector<ProcessAddress> ExitsOfAtomicSequence(const Memory& /*memory*/, ProcessAddress /*pc*/) {
  return {};
}

bool IsSpeculationTrap(const Memory& memory, ProcessAddress address) {
  constexpr uint64_t kPauseAndFence = 0xe8'ae'0f'90'f3;
  return (memory.ReadWord(address).value_or(0) & 0xff'ff'ff'ff'ff) == kPauseAndFence;
}

bool HasShadowStackHardware() {
  return ReadFile("/proc/cpuinfo").value_or("").find(" user_shstk") != std::string::npos;
}

std::optional<ProcessAddress> ReadShadowPointer(pid_t thread) {
  constexpr int kShadowStackSet = 0x204;  // NT_X86_SHSTK
  uint64_t pointer = 0;
  if (!MoveRegisterSet(false, thread, kShadowStackSet, &pointer, sizeof pointer))
    return std::nullopt;
  return ProcessAddress(pointer);
}

}  // namespace cairn::verify::host

#endif
