#pragma once

#include "capture/events/tracer.h"

namespace cairn {

// Warns once, while recording, if uprobes take over a tenth of some process's CPU time. The context
// must have all its probes by now. Null if none is a uprobe.
std::unique_ptr<Tracer> WatchProbeCost(TraceContext& context);

}  // namespace cairn
