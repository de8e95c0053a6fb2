#ifdef __aarch64__

#include "audit/verify/host.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/user.h>
#include <ucontext.h>

#include <csignal>

#include "base/error.h"
#include "unwind/aarch64/decoder.h"
#include "unwind/aarch64/registers.h"

namespace cairn::verify::host {

const std::string_view kBreakpoint("\0\0\x20\xd4", 4);
const uint64_t kBreakpointAdvance = 0;
const ShadowFormat kShadowFormat = ShadowFormat::kGcs;
const Layout kLayout = {.pc_in_registers = offsetof(user_regs_struct, pc),
                        .context_above_sp = sizeof(siginfo_t),
                        .pc_in_context = offsetof(ucontext_t, uc_mcontext.pc),
                        .sp_in_context = offsetof(ucontext_t, uc_mcontext.sp)};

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

std::vector<ProcessAddress> ExitsOfAtomicSequence(const Memory& memory, ProcessAddress pc) {
  constexpr int kLongestSequence = 16;
  constexpr uint32_t kKindBits = 0x3fc00000;
  constexpr uint32_t kLoadExclusive = 0x08400000;
  constexpr uint32_t kStoreExclusive = 0x08000000;
  const auto word_at = [&](ProcessAddress at) {
    return static_cast<uint32_t>(memory.ReadWord(at).value_or(0));
  };
  if ((word_at(pc) & kKindBits) != kLoadExclusive) return {};
  std::vector<ProcessAddress> exits;
  for (int index = 1; index <= kLongestSequence; ++index) {
    const ProcessAddress at = pc + index * aarch64::kInstructionBytes;
    const uint32_t word = word_at(at);
    if ((word & kKindBits) == kStoreExclusive) {
      std::erase_if(exits, [&](ProcessAddress exit) { return pc <= exit && exit <= at; });
      exits.push_back(at + aarch64::kInstructionBytes);
      return exits;
    }
    const auto instruction = aarch64::Decode({reinterpret_cast<const uint8_t*>(&word), sizeof word},
                                             ModuleAddress(at.value));
    if (!instruction || !instruction->FallsThrough() || instruction->IsCall()) break;
    if (instruction->flow != Flow::kBranch) continue;
    // A wait for another thread, which may be stopped.
    if (instruction->target.value == pc.value) break;
    exits.emplace_back(instruction->target.value);
  }
  return {};
}

bool IsSpeculationTrap(const Memory& /*memory*/, ProcessAddress /*address*/) { return false; }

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
