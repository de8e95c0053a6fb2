#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/frame_source.h"
#include "base/module_identity.h"
#include "base/stack_end.h"
#include "profile/event_set.h"

namespace cairn {

using ModuleId = uint32_t;
using FrameId = uint32_t;
using FunctionId = uint32_t;
using ProcessId = uint32_t;

struct Module {
  ModuleIdentity identity;
  // Why its names are missing or poor, and how to get them. Empty if there is nothing to say.
  std::string naming_advice;
  std::string longer_name;  // Of a source file, with the folders that set it apart. Not stored.

  std::string_view Name() const { return longer_name.empty() ? identity.FileName() : longer_name; }
};

// A place in the code, as one frame of a stack.
struct Frame {
  // The bits are stored in recordings.
  enum Flag : uint8_t {
    kReturn = 1,        // The address follows a call.
    kFrameRecord = 2,   // Here the frame pointer leads to this function's own caller.
    kNoAddress = 4,     // The format gave a name alone; `address` only tells such frames apart.
    kLabel = 8,         // Not code, but a label that the program pushed.
    kGrafted = 16,      // Not seen, but inferred from other stacks.
    kFileOffset = 32,   // The binary was not at hand, so the address is an offset in its file.
    kInterpreter = 64,  // It is in an interpreter's binary, or is a JVM's code for methods.
  };

  ModuleAddress address;
  ModuleId module = 0;
  uint8_t flags = 0;
  FrameSource source = FrameSource::kNone;

  bool Has(Flag flag) const { return (flags & flag) != 0; }
  // An address inside the instruction that was in progress.
  ModuleAddress inside() const { return Has(kReturn) ? address - 1 : address; }
  bool operator==(const Frame&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, const Frame& frame) {
    return H::combine(std::move(hash), frame.address, frame.module, frame.flags, frame.source);
  }
};

struct Function {
  StringId name = 0;  // Empty if it has no name.
  ModuleId module = 0;
  ModuleAddress start;  // Zero if not known, as for a function that was inlined.
};

struct Line {
  FunctionId function = 0;
  StringId file = 0;
  uint32_t number = 0;
  bool inlined = false;

  bool operator==(const Line&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, const Line& line) {
    return H::combine(std::move(hash), line.function, line.file, line.number, line.inlined);
  }
};

struct LineSpan {
  uint32_t first = 0;
  uint32_t count = 0;
};

// A stack is its innermost frame and the stack of its caller, which has a lower ID. The IDs below
// kFirstStack are empty stacks, one for each way in which a walk can end.
struct StackNode {
  StackId caller = 0;
  FrameId frame = 0;
};

inline constexpr StackId kFirstStack = 32;

constexpr StackId EmptyStack(StackEnd end) { return static_cast<StackId>(end); }
// Whether an event with this stack counts towards the share of whole stacks.
constexpr bool CountsAsStack(StackId stack, StackEnd end) {
  return IsBroken(end) || (stack >= kFirstStack && end != StackEnd::kNotWalked);
}

// A process from its start, or from an exec, to its next exec or its exit.
struct Process {
  uint32_t pid = 0;
  std::string name;
  // The same in every segment of a recording that holds this process. Zero if no other does.
  uint64_t key = 0;
  // Each of these is empty if it is not known.
  std::optional<uint32_t> parent;  // Its pid.
  std::vector<std::string> command_line;
  std::string cgroup;
  std::string container;
};

struct Thread {
  uint32_t tid = 0;
  ProcessId process = 0;
  std::string name;
  uint64_t key = 0;  // As a process's.
};

struct Loss {
  KindId kind = 0;
  Nanoseconds time = 0;
  uint64_t count = 0;
};

// The one model of every recording, in whichever format it came. All IDs are indexes, and valid.
// The tables are in memory. The events may stay in their file, and copies of a profile share them.
struct Profile {
  std::vector<std::string> strings = {""};
  std::vector<Module> modules;
  std::vector<Frame> frames;
  std::vector<StackNode> stacks = std::vector<StackNode>(kFirstStack);
  std::vector<Process> processes;
  std::vector<Thread> threads;
  std::vector<EventSet> events;  // By KindId. Times count from the start.
  std::vector<Loss> losses;
  std::map<std::string, std::string, std::less<>> facts;  // See profile/facts.h.

  std::vector<Function> functions;
  std::vector<Line> lines;
  std::vector<LineSpan> frame_lines;  // By FrameId.

  // What the user should know about the file, such as that it was cut short. Not stored.
  std::vector<std::string> warnings;

  // The real function, and then each call inlined into it. Empty until the frame is named.
  std::span<const Line> LinesOf(FrameId frame) const;
  // "name", or "module+0xSTART" for a function without one.
  std::string NameOf(FunctionId function) const;
  ModuleKind KindOf(FrameId frame) const { return modules[frames[frame].module].identity.kind; }
  // Whether it is a label or an interpreter's frame, which lie between those that were walked.
  bool IsInserted(FrameId frame) const {
    return frames[frame].Has(Frame::kLabel) || IsInterpreted(KindOf(frame));
  }
  // Outermost first.
  std::vector<FrameId> FramesOf(StackId stack) const;
  // How each stack's walk ended, by StackId.
  std::vector<StackEnd> StackEnds() const;
  // Null if there is no such kind. Letter case does not matter.
  const EventSet* FindEvents(std::string_view name) const;
  uint64_t LostOf(KindId kind) const;
  Nanoseconds Duration() const;
};

}  // namespace cairn
