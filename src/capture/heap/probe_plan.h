#pragma once

#include "capture/heap/probe_sites.h"
#include "capture/recorder.h"
#include "capture/target.h"

namespace cairn {

struct ProbePlan {
  std::vector<ProbeSite> sites;
  // Binaries, by their real paths, whose malloc is probed or has been warned of.
  std::vector<std::string> considered;
  std::vector<std::string> gaps;  // What neither the probes nor the shim will see.
};

// Chooses the probes for --heap: none, if the shim sees all that was asked for. Throws an Error if
// something that was asked for cannot be probed.
ProbePlan PlanProbes(const RecordOptions& options, const Target& target);

// The program that exec would run, by its real path; null if that is no ELF file.
std::unique_ptr<ElfImage> OpenProgram(const std::string& name);

}  // namespace cairn
