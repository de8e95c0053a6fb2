#ifdef __x86_64__

#include "audit/verify/host.h"

#include <elf.h>
#include <sys/user.h>
#include <ucontext.h>

#include "base/error.h"
#include "base/file_descriptor.h"
#include "unwind/x86_64/registers.h"

namespace cairn::verify::host {

const std::string_view kBreakpoint = "\xcc";
const uint64_t kBreakpointAdvance = 1;
const ShadowFormat kShadowFormat = ShadowFormat::kCet;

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

void SetPc(pid_t thread, ProcessAddress pc) {
  user_regs_struct registers{};
  if (!MoveRegisterSet(false, thread, NT_PRSTATUS, &registers, sizeof registers)) return;
  registers.rip = pc.value;
  MoveRegisterSet(true, thread, NT_PRSTATUS, &registers, sizeof registers);
}

SignalFrame ReadSignalFrame(const Registers& registers, const Memory& memory) {
  const ProcessAddress context(*registers.Get(x86_64::kRsp) + sizeof(uint64_t));
  const auto read = [&](size_t offset) {
    return ProcessAddress(memory.ReadWord(context + offset).value_or(0));
  };
  const ProcessAddress stack = read(offsetof(ucontext_t, uc_stack.ss_sp));
  return {read(offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])),
          read(offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])),
          {stack, stack + read(offsetof(ucontext_t, uc_stack.ss_size)).value}};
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
