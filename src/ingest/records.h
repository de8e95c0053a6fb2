#pragma once

#include <span>
#include <string>
#include <variant>

#include "machine/processes.h"
#include "machine/walks/stack_job.h"

// What captures and formats give to Ingest. IDs are those of the operating system.
namespace cairn {

struct TaskId {
  uint32_t pid = 0;
  uint32_t tid = 0;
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

// mremap has moved or grown the memory at this address, which need not hold code.
struct MoveRecord {
  Nanoseconds time = 0;
  uint32_t pid = 0;
  ProcessAddress address;
};

// The fast walker's frames, packed as it leaves them.
struct FastWalk {
  std::span<const uint64_t> frames;
  StackEnd end = StackEnd::kRoot;
  Generation generation;
};

// Addresses that someone else collected, innermost first; the first is exact.
struct CallChain {
  std::span<const uint64_t> addresses;
  StackEnd end_unless_root = StackEnd::kNoFramePointer;
};

struct StackRecord {
  Nanoseconds time = 0;
  TaskId task;
  // A StackEnd says why there are no user frames.
  std::variant<StackEnd, FastWalk, CallChain, HandOver> user = StackEnd::kNotWalked;
  std::span<const uint64_t> kernel;       // Innermost first.
  std::span<const FoundLabel> labels;     // The same. Those of a HandOver are still in its memory.
  std::shared_ptr<RuntimeStack> runtime;  // May be null. Interpreters::Adopt must have taken it.
  std::shared_ptr<hotspot::Sighting> java;  // May be null.
};

}  // namespace cairn
