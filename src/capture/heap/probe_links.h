#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file_descriptor.h"

namespace cairn {

// What stands in the way of uprobes, if anything: "they need root", say.
std::optional<std::string> WhyNoProbes();
// Whether one link can hold many probes. Removing each on its own takes tens of milliseconds.
bool CanAttachInBulk();

// The probes in one binary.
struct ProbeGroup {
  FileDescriptor binary;  // Held open, since its path may lead through a process that ends.
  std::vector<uint64_t> offsets;
  std::vector<uint64_t> cookies;
  // Empty, or for each probe the variable in which the kernel counts it, or else zero.
  std::vector<uint64_t> counter_offsets;
};

// Runs the program at each probe, in one process or else, for kEveryProcess, in all, until the
// result is closed. The result is empty on failure, and errno says why.
std::vector<FileDescriptor> AttachProbes(int program, const ProbeGroup& group, pid_t pid,
                                         bool in_bulk);

}  // namespace cairn
