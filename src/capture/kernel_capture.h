#pragma once

#include <memory>

#include "capture/footprint.h"
#include "capture/probe.h"
#include "capture/record_queue.h"
#include "capture/target.h"

namespace cairn {

// Walks stacks in the kernel, and finishes here those that are handed over. Throws an Error if
// BPF cannot be used. The probes must outlive the result.
std::unique_ptr<RecordSource> OpenKernelCapture(const Target& target, std::span<const Probe> probes,
                                                Ingest& ingest, const Footprint& footprint);

}  // namespace cairn
