#pragma once

#include <memory>

#include "capture/probe.h"
#include "capture/record_queue.h"
#include "capture/target.h"

namespace cairn {

// Has the kernel copy the top of the stack with each event, for the full walker. It needs no BPF.
// What the probes refer to must outlive the result.
std::unique_ptr<RecordSource> OpenCopyCapture(const Target& target, std::span<const Probe> probes,
                                              FollowedTasks& followed, Ingest& ingest);

}  // namespace cairn
