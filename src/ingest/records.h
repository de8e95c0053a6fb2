#pragma once

#include <span>
#include <string>
#include <variant>

#include "base/clock.h"
#include "unwind/fast/fast_tables.h"
#include "unwind/walk/full_walker.h"

// What captures and formats give to Ingest. IDs are those of the operating system.
namespace cairn {

struct TaskId {
  uint32_t pid = 0;
  uint32_t tid = 0;
};

// Executable memory appeared.
struct MapRecord {
  Nanoseconds time = 0;
  uint32_t pid = 0;
  ProcessRange range;
  FileOffset offset;
  std::string path;
  uint64_t device = 0;
  uint64_t inode = 0;
  std::string build_id;  // Empty if not known.
};

// A thread began, and with it a process if the two process IDs differ.
struct ForkRecord {
  Nanoseconds time = 0;
  TaskId child;
  TaskId parent;
};

struct NameRecord {
  Nanoseconds time = 0;
  TaskId task;
  std::string name;
  bool exec = false;
};

struct ExitRecord {
  Nanoseconds time = 0;
  TaskId task;
};

// The fast walker's frames, packed as it leaves them.
struct FastWalk {
  std::span<const uint64_t> frames;
  StackEnd end = StackEnd::kRoot;
};

// Addresses that someone else collected, innermost first; the first is exact.
struct CallChain {
  std::span<const uint64_t> addresses;
  StackEnd end_unless_root = StackEnd::kNoFramePointer;
};

// Registers and memory for the full walker.
struct HandOver {
  Registers registers;
  const Memory* memory = nullptr;
  // Where to publish the rules that the fast walker lacked, if one was at work.
  FastTables* tables = nullptr;
  uint32_t generation = 0;
};

// A record of cairn/label.h on a stack. BPF writes this layout too.
struct FoundLabel {
  uint64_t depth = 0;  // Of the user frame that holds it, from the innermost.
  ProcessAddress address;
  ProcessAddress text;
  ProcessAddress previous;
};

struct StackRecord {
  Nanoseconds time = 0;
  TaskId task;
  // A StackEnd says why there are no user frames.
  std::variant<StackEnd, FastWalk, CallChain, HandOver> user = StackEnd::kNotWalked;
  std::span<const uint64_t> kernel;    // Innermost first.
  std::span<const FoundLabel> labels;  // The same. Those of a HandOver are still in its memory.
};

}  // namespace cairn
