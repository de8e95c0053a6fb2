#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/module_identity.h"

namespace cairn {

// A function of an interpreted language, as it was while its code lived. This base has no lines,
// and serves for the frames that only tell of something, such as a task.
struct RuntimeFunction {
  virtual ~RuntimeFunction() = default;
  // Zero if it is not known.
  virtual uint32_t LineAt(int32_t /*position*/) const { return 0; }

  uint64_t identity = 0;  // A hash of all else.
  ModuleKind language = ModuleKind::kUnknown;
  std::string name;
  std::string file;
  bool is_call = false;
};

// A frame that only tells of something.
std::shared_ptr<const RuntimeFunction> Notice(ModuleKind language, std::string name);

struct RuntimeFrame {
  std::shared_ptr<const RuntimeFunction> function;
  int32_t position = 0;
};

// The native function that runs a language's frames. All is empty if it has no symbol.
struct InterpreterLoop {
  std::vector<ModuleRange> parts;  // The first has its entry.
  // Then each of its native frames runs one frame, and they are matched by their order.
  bool has_no_anchors = false;
  std::vector<ModuleRange>
      frameless;  // There, it has yet to link its frame in full, or has unlinked it.
};

// What an interpreter's own records said of a thread at one event.
struct RuntimeStack {
  // The frames that one native frame runs.
  struct Group {
    std::vector<RuntimeFrame> frames;      // Innermost first.
    std::optional<ProcessAddress> anchor;  // Inside the native frame.
    std::optional<size_t> depth;           // Of the native frame, if the walk has told it.
    bool is_cut = false;                   // Frames are missing outside these.
  };

  size_t CountBytes() const {
    size_t bytes = sizeof *this + frame_starts.size() * sizeof(ProcessAddress);
    for (const Group& group : groups) bytes += sizeof group + group.frames.size() * sizeof gap;
    return bytes;
  }

  uint32_t serial = 0;                // Of the program that the reader took the process to run.
  std::vector<Group> groups;          // Innermost first, for each interpreter.
  std::optional<RuntimeFrame> state;  // What the thread waits for. It goes inside all other frames.
  RuntimeFrame gap;                   // What stands for missing frames.
  std::string thread_name;            // Empty if it was not read this time.
  // The interpreter's own records of this thread, and of the one whose lock it waits for; or zero.
  uint64_t thread = 0;
  uint64_t lock_holder = 0;

  // Others add these two. Neither is needed if each group has its depth.
  std::shared_ptr<const InterpreterLoop> loop;
  std::vector<ProcessAddress> frame_starts;  // Of the native frames, innermost first.
};

}  // namespace cairn
