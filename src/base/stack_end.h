#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cairn {

// How a walk ended. The numbers are stored in recordings.
enum class StackEnd : uint8_t {
  kRoot = 0,
  kNoUserStack = 1,
  kNotWalked = 2,
  kNoUnwindInfo = 3,
  kBadReturnAddress = 4,
  kDidNotAdvance = 5,
  kUnknownRegister = 6,
  kUnreadableStack = 7,
  kStackCopyTooSmall = 8,
  kDepthLimit = 9,
  kMissingBinary = 10,
  kGeneratedCode = 11,
  kUnmappedCode = 12,
  kBadExpression = 13,
  kOverload = 14,
  kUnsupportedAbi = 15,
  kNoFramePointer = 16,
  kCutElsewhere = 17,
  kLostMappings = 18,
  kOffTheStack = 19,
  kChangedCode = 20,
  kRuntimeStack = 21,
  kSetIdStart = 22,
  kUncapturedRegister = 23,
  kRuntimeFrames = 24,
  kEnteringKernel = 25,
};

struct StackEndText {
  std::string_view token;  // Stable; scripts may rely on it.
  std::string_view cause;
  std::string_view fix;
};

inline constexpr std::array<StackEndText, 26> kStackEndTexts = {{
    {"root", "the walk reached the start of the thread", ""},
    {"no_user_stack", "the task had no user stack", ""},
    {"not_walked", "no stack was asked for", ""},
    {"no_unwind_info", "the code has no unwind info",
     "build it with -fasynchronous-unwind-tables, or add .cfi directives to its assembly"},
    {"bad_return_address", "the unwind info led to something that is no return address",
     "correct the function's .cfi directives"},
    {"did_not_advance", "the unwind info did not lead up the stack",
     "correct the function's .cfi directives"},
    {"unknown_register", "the unwind info needs a register whose value was lost",
     "add .cfi_offset for the registers that the function's callees save"},
    {"unreadable_stack", "the walk led to a page near the stack that could not be read", ""},
    {"stack_copy_too_small", "the copy of the stack ended before the root",
     "record with --capture kernel, as root"},
    {"depth_limit", "the stack is deeper than the limit", "raise --max-depth"},
    {"missing_binary", "the binary was gone, replaced or unreadable",
     "keep the file in place while recording"},
    {"generated_code", "the generated code could not be walked",
     "if the runtime can keep frame pointers, have it do so"},
    {"unmapped_code", "the address is in no known executable mapping", ""},
    {"bad_expression", "a DWARF expression in the unwind info is invalid",
     "correct the function's .cfi_escape directives"},
    {"overload", "too many stacks waited for the recorder", "lower -F"},
    {"unsupported_abi", "the process is not 64-bit", "build it for 64 bits"},
    {"no_frame_pointers", "the chain of frame pointers ended early",
     "record with the default --unwinder, or build everything with -fno-omit-frame-pointer"},
    {"cut_elsewhere", "the tool that recorded the stack did not reach a root", "record with Cairn"},
    {"lost_mappings", "the recorder fell behind and lost track of which code was mapped",
     "give the recorder a CPU of its own, or a higher priority"},
    {"off_the_stack", "the walk led off the stack that was copied, to another stack or astray",
     "record with --capture kernel, as root"},
    {"changed_code", "the code may have been replaced between the sample and its reading",
     "record with --capture kernel, as root"},
    {"runtime_stack", "the language's runtime keeps its calls on a stack of its own", ""},
    {"set_id_start",
     "the kernel hid a set-ID program's mappings, and the recorder had yet to read them",
     "record with -a"},
    {"uncaptured_register",
     "the walk needs the frame pointer, which was not captured, as for a thread that was blocked "
     "before the recording began",
     "record with --capture kernel, as root"},
    {"runtime_frames",
     "the native frames are whole, but the runtime's own were too many, gone, damaged, not in "
     "memory, or just being linked",
     ""},
    {"entering_kernel",
     "a counter fired while the kernel was still saving the program's registers, or restoring them",
     "sample with Profile, whose timer waits for that"},
}};

constexpr const StackEndText& TextOf(StackEnd end) {
  return kStackEndTexts.at(static_cast<size_t>(end));
}

constexpr bool IsBroken(StackEnd end) { return end > StackEnd::kNotWalked; }

}  // namespace cairn
