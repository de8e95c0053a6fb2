#ifdef __aarch64__

#include "audit/verify/host.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/user.h>
#include <ucontext.h>

#include <csignal>

#include "base/error.h"
#include "unwind/aarch64/registers.h"

namespace cairn::verify::host {

const std::string_view kBreakpoint("\0\0\x20\xd4", 4);
const uint64_t kBreakpointAdvance = 0;
const ShadowFormat kShadowFormat = ShadowFormat::kGcs;

std::optional<Registers> ReadRegisters(pid_t thread) {
  user_regs_struct in{};
  errno = 0;
  if (!MoveRegisterSet(false, thread, NT_PRSTATUS, &in, sizeof in)) {
    if (errno == 0) Fail("the command is not a 64-bit program");
    return std::nullopt;
  }
  Registers registers;
  for (Register number = 0; number < aarch64::kSp; ++number) registers.Set(number, in.regs[number]);
  registers.Set(aarch64::kSp, in.sp);
  registers.Set(aarch64::kPc, in.pc);
  return registers;
}

void SetPc(pid_t thread, ProcessAddress pc) {
  user_regs_struct registers{};
  if (!MoveRegisterSet(false, thread, NT_PRSTATUS, &registers, sizeof registers)) return;
  registers.pc = pc.value;
  MoveRegisterSet(true, thread, NT_PRSTATUS, &registers, sizeof registers);
}

SignalFrame ReadSignalFrame(const Registers& registers, const Memory& memory) {
  const ProcessAddress context(*registers.Get(aarch64::kSp) + sizeof(siginfo_t));
  const auto read = [&](size_t offset) {
    return ProcessAddress(memory.ReadWord(context + offset).value_or(0));
  };
  const ProcessAddress stack = read(offsetof(ucontext_t, uc_stack.ss_sp));
  return {read(offsetof(ucontext_t, uc_mcontext.pc)),
          read(offsetof(ucontext_t, uc_mcontext.sp)),
          {stack, stack + read(offsetof(ucontext_t, uc_stack.ss_size)).value}};
}

bool HasShadowStackHardware() {
  constexpr uint64_t kGuardedControlStack = uint64_t{1} << 32;  // HWCAP_GCS
  return (getauxval(AT_HWCAP) & kGuardedControlStack) != 0;
}

std::optional<ProcessAddress> ReadShadowPointer(pid_t thread) {
  constexpr int kControlStackSet = 0x410;  // NT_ARM_GCS
  struct {
    uint64_t enabled, locked, pointer;
  } state{};
  if (!MoveRegisterSet(false, thread, kControlStackSet, &state, sizeof state) ||
      (state.enabled & 1) == 0) {
    return std::nullopt;
  }
  return ProcessAddress(state.pointer);
}

}  // namespace cairn::verify::host

#endif
