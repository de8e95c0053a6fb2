#pragma once

#include <string>
#include <vector>

#include "analysis/query/view.h"
#include "symbols/debug_files.h"

namespace cairn {

struct StackTally {
  uint64_t stacks = 0;
  uint64_t repaired = 0;  // Whole, but only because Cairn read the machine code.
  uint64_t broken = 0;

  uint64_t whole() const { return stacks - repaired - broken; }
};

struct ThreadHealth : StackTally {
  ThreadId thread = 0;
};

// One function that breaks stacks.
struct Diagnosis {
  std::string function;
  std::string module;
  uint64_t stacks = 0;
  uint64_t weight = 0;
  bool repaired = false;
  bool probable = false;  // Neither Cairn's own walk nor the binary confirms the cause.
  std::string cause;      // A stable token.
  std::string detail;
  std::vector<std::string> evidence;
  std::string source;  // The file, if it is known.
  std::string fix;
  std::vector<std::string> directives;  // Lines that give them against the disassembly.
};

struct DoctorOptions {
  SearchPaths paths;
  bool all = false;  // Also report repaired functions that are in under 2% of the stacks.
};

// Lists are heaviest first.
struct DoctorReport : StackTally {
  std::vector<ThreadHealth> threads;
  std::vector<Diagnosis> findings;
  size_t minor_findings = 0;  // Left out, for want of `all`.
  bool from_stacks_alone = false;
};

// Says which of the view's stacks broke, why, and how to fix it. It reads binaries that are at
// hand.
DoctorReport Diagnose(const View& view, const DoctorOptions& options);
// The same over several kinds of event. The views are of one profile, and weigh alike.
DoctorReport Diagnose(std::span<const View> views, const DoctorOptions& options);

}  // namespace cairn
