#pragma once

#include <memory>

#include "capture/perf_event.h"
#include "capture/probe.h"
#include "capture/record_queue.h"

namespace cairn {

// Has the kernel copy the top of the stack with each event, for the full walker. It needs no BPF.
// The probes must outlive the result.
std::unique_ptr<RecordSource> OpenCopyCapture(const Target& target, std::span<const Probe> probes,
                                              Ingest& ingest);

}  // namespace cairn
