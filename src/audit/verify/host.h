#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

#include "unwind/registers.h"
#include "unwind/walk/memory.h"
#include "unwind/walk/shadow_stack.h"

// What ptrace and signals look like on the processor that Cairn was built for.
namespace cairn::verify::host {

extern const std::string_view kBreakpoint;
// How far past a breakpoint the pc stands when it is reported.
extern const uint64_t kBreakpointAdvance;
extern const ShadowFormat kShadowFormat;

// Offsets in bytes: in ptrace's registers, and in the context that a signal handler is given.
struct Layout {
  size_t pc_in_registers;
  size_t context_above_sp;
  size_t pc_in_context;
  size_t sp_in_context;
};
extern const Layout kLayout;

// Absent if the thread has died. Throws an Error if it is not 64-bit.
std::optional<Registers> ReadRegisters(pid_t thread);
void SetPc(pid_t thread, ProcessAddress pc);

// What the kernel saved for a signal handler that is at its first instruction.
struct SignalFrame {
  ProcessAddress interrupted_pc;
  ProcessAddress interrupted_sp;
  ProcessRange alternate_stack;
};
SignalFrame ReadSignalFrame(const Registers& registers, const Memory& memory);

// Where the code goes on after the load-exclusive at `pc` and its store. Empty for other code.
std::vector<ProcessAddress> ExitsOfAtomicSequence(const Memory& memory, ProcessAddress pc);

// Whether this is the endless loop after a retpoline's call, to which nothing ever returns.
bool IsSpeculationTrap(const Memory& memory, ProcessAddress address);

bool HasShadowStackHardware();
// Absent if the thread has not turned its shadow stack on.
std::optional<ProcessAddress> ReadShadowPointer(pid_t thread);

// Reads or writes one of the kernel's register sets. Returns whether all of it was moved.
bool MoveRegisterSet(bool write, pid_t thread, int set, void* data, size_t size);

}  // namespace cairn::verify::host
