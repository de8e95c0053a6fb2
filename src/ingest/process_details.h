#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace cairn {

// A longer command line is cut, and gets kCutShortWord as its last word.
inline constexpr size_t kMaxCommandLineBytes = 32 << 10;
inline constexpr std::string_view kCutShortWord = "[cut short]";

// What was learnt about a process after its fork or exec. What is absent or empty is not known.
struct DetailsRecord {
  Nanoseconds time = 0;
  uint32_t pid = 0;
  std::optional<uint32_t> parent;
  std::vector<std::string> command_line;
  // The command line was taken in the exec itself. Otherwise the process may have rewritten it.
  bool at_exec = false;
  bool has_same_cgroup = false;  // As before its exec or, after a fork, as its parent.
  std::string cgroup;
};

// Splits arguments that each end in a zero, as the kernel keeps them. To tell whether they were
// cut, it needs one byte more than kMaxCommandLineBytes.
std::vector<std::string> SplitCommandLine(std::string_view bytes);

// A process is in one cgroup of each hierarchy. Hierarchy 0 is that of cgroup v2.
struct CgroupPath {
  uint32_t hierarchy = 0;
  std::string path;
};

// Reads the text of /proc/PID/cgroup.
std::vector<CgroupPath> ParseCgroups(std::string_view text);
// The path that says most: the first by hierarchy that names a container, or else the first that is
// not the root. Empty if there is none at all.
std::string ChooseCgroup(std::vector<CgroupPath> paths);
// The ID or name of the innermost container that a cgroup belongs to; empty if there is none.
std::string ContainerOf(std::string_view cgroup);

}  // namespace cairn
