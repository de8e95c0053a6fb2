#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "binary/image.h"
#include "unwind/instruction.h"
#include "unwind/rule.h"

namespace cairn {

// The call that ends at a return address.
struct CallSite {
  ModuleAddress start;                  // Perhaps without its prefixes.
  std::optional<ModuleAddress> target;  // Absent if the call is, or may be, indirect.
};

// An indirect jump that is made by calling a label, replacing the return address, and returning.
struct Retpoline {
  ModuleAddress call;
  ModuleRange jump;  // From the label to the end of the return.
};

// How much the bytes at an address, and just before it, look like the start of a function.
enum class EntryHint : uint8_t { kNone, kPossible, kSure };

// What differs between processors. It is a property of a binary, not of the host.
class Architecture {
 public:
  Register sp = 0;
  Register fp = 0;
  Register pc = 0;  // Also the number of general registers.
  Register result = 0;
  // The one register besides sp and fp that the fast walker restores.
  Register second_base = 0;
  RegisterSet callee_saved = 0;
  uint64_t address_mask = UINT64_MAX;  // The bits of a return address that are the address.
  uint64_t prologue_bytes = 0;         // The least that it takes to set up a frame pointer.
  std::span<const std::string_view> register_names;
  std::string_view register_prefix;          // In assembler directives.
  std::span<const Register> perf_registers;  // By their bit in perf's register mask.
  Rule entry_rule;
  Rule frame_pointer_rule;

  virtual ~Architecture() = default;

  virtual std::optional<Instruction> Decode(Bytes code, ModuleAddress address) const = 0;
  virtual std::string Disassemble(Bytes code, ModuleAddress address) const = 0;
  virtual std::optional<CallSite> CallBefore(const Image& image, ModuleAddress address) const = 0;
  virtual bool FollowsSystemCall(const Image& image, ModuleAddress address) const = 0;
  // Whether the instruction jumps to the word that the frame pointer register points at.
  virtual bool JumpsThroughFramePointer(const Image& /*image*/, ModuleAddress /*address*/) const {
    return false;
  }
  // Those whose jump overlaps the range.
  virtual std::vector<Retpoline> FindRetpolines(const Image& /*image*/,
                                                ModuleRange /*range*/) const {
    return {};
  }
  // These three serve code/simple_function.h. A prologue pushes the frame pointer, and sets it.
  virtual bool HasPrologueAt(const Image& /*image*/, ModuleAddress /*address*/) const {
    return false;
  }
  virtual EntryHint EntryAt(const Image& /*image*/, ModuleAddress /*address*/) const {
    return EntryHint::kNone;
  }
  // The last address of the range that has a hint.
  virtual std::optional<ModuleAddress> LastEntryIn(const Image& /*image*/,
                                                   ModuleRange /*range*/) const {
    return std::nullopt;
  }
  // The rule for code that returns from a signal handler, if `address` is in such code.
  virtual std::optional<Rule> SignalReturnRule(const Image& image, ModuleAddress address) const = 0;

  // Whether a call leaves its return address in a register, and not on the stack.
  bool HasLinkRegister() const { return entry_rule.return_address.base != kCfa; }
  // Whether the frame pointer points at the saved frame pointer and return address.
  bool HasFrameRecord(const Rule& rule) const;

  std::optional<Instruction> DecodeAt(const Image& image, ModuleAddress address) const {
    return Decode(image.CodeAt(address), address);
  }
};

// Null if Cairn cannot walk this machine's code.
const Architecture* ArchitectureOf(Machine machine);
const Architecture& HostArchitecture();

}  // namespace cairn
