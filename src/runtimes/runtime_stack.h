#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/module_identity.h"

namespace cairn {

// A function of an interpreted language, as it was while its code lived. For this base, a position
// is a line. It also serves for the frames that only tell of something, such as a task.
struct RuntimeFunction {
  virtual ~RuntimeFunction() = default;
  // Zero if it is not known.
  virtual uint32_t LineAt(int32_t position) const { return std::max(position, 0); }

  uint64_t identity = 0;  // A hash of all else.
  ModuleKind language = ModuleKind::kUnknown;
  std::string name;
  std::string file;
  bool is_call = false;
};

// A frame that only tells of something.
std::shared_ptr<const RuntimeFunction> Notice(ModuleKind language, std::string name);
// The one that stands for missing frames.
const std::shared_ptr<const RuntimeFunction>& GapOf(ModuleKind language);

struct RuntimeFrame {
  std::shared_ptr<const RuntimeFunction> function;
  int32_t position = 0;
};

// The native function that runs a language's frames. All is empty if it has no symbol.
struct InterpreterLoop {
  std::vector<ModuleRange> parts;  // The first has its entry.
  // How its native frames get the language's. Without anchors, they are matched by their order.
  enum class Matching : uint8_t { kByAnchors, kOneFrameEach, kOneGroupEach };
  Matching matching = Matching::kByAnchors;
  // There, it has yet to link its frame in full, or has unlinked it.
  std::vector<ModuleRange> frameless;
  // A loop that one of these has called goes on with the group of the next loop further out.
  std::vector<ModuleRange> continuers;
  // These change the native stack and the interpreter's current frame, one after the other.
  std::vector<ModuleRange> switchers;
};

class OwnPlacer;

// What an interpreter's own records said of a thread at one event.
struct RuntimeStack {
  // The frames that one native frame runs.
  struct Group {
    std::vector<RuntimeFrame> frames;      // Innermost first.
    std::optional<ProcessAddress> anchor;  // Inside the native frame.
    std::optional<size_t> depth;           // Of the native frame, if the walk has told it.
    bool is_of_loop = false;  // For kOneGroupEach: C has started a loop for its outermost frame.
    bool is_on_other_stack = false;
    bool is_cut = false;  // Frames are missing outside these.
  };

  size_t CountBytes() const {
    size_t bytes = sizeof *this + frame_starts.size() * sizeof(ProcessAddress);
    for (const Group& group : groups) bytes += sizeof group + group.frames.size() * sizeof gap;
    return bytes;
  }

  uint32_t serial = 0;                // Of the program that the reader took the process to run.
  std::vector<Group> groups;          // Innermost first, for each interpreter.
  std::optional<RuntimeFrame> state;  // What the thread waits for. It goes inside all other frames.
  bool may_be_unfilled = false;       // Its innermost frame, if generated code was running.
  bool is_unread = false;  // It has no groups, though the thread may be in the interpreter's loop.
  RuntimeFrame gap;        // What stands for missing frames.
  std::optional<ProcessAddress> home;  // In a native frame of the fiber whose frames these are.
  std::string thread_name;             // Empty if it was not read this time.
  // The interpreter's own records of this thread, and of the one whose lock it waits for; or zero.
  uint64_t thread = 0;
  uint64_t lock_holder = 0;

  std::shared_ptr<OwnPlacer>
      placer;  // If it is not null, it has the frames, and there are no groups.

  // Others add these three. None is needed if each group has its depth.
  std::shared_ptr<const ModuleIdentity> binary;  // The interpreter's.
  std::shared_ptr<const InterpreterLoop> loop;
  std::vector<ProcessAddress> frame_starts;  // Of the native frames, innermost first.
};

}  // namespace cairn
