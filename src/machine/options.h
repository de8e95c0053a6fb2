#pragma once

#include "machine/processes.h"
#include "symbols/debug_files.h"
#include "unwind/walk/full_walker.h"

namespace cairn {

struct MachineOptions {
  SourceList sources = SourceList::Auto();
  SearchPaths search_paths;
  const Architecture* architecture = &HostArchitecture();
  size_t max_depth = kDefaultMaxDepth;
  // For one who names a few frames every few seconds. Names then come from tables of symbols alone,
  // which stay open, and have no lines or inlined calls.
  bool symbols_only = false;
  // If null, they are ReplayedProcesses.
  std::shared_ptr<Processes> processes;
  // Of the kernel that ran them. Its names are only taken from the boot that is still running.
  std::string boot_id;
};

}  // namespace cairn
