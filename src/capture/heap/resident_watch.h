#pragma once

#include "capture/events/tracer.h"

namespace cairn {

// Reads how much of each recorded process is in RAM, up to fifty times a second.
std::unique_ptr<Tracer> WatchResidentSizes(Ingest& ingest);

}  // namespace cairn
