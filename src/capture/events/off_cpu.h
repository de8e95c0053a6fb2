#pragma once

#include "capture/events/tracer.h"

namespace cairn {

// Adds the probe for waits::kSampledEvent. Throws an Error if the kernel has no place for it.
void AddOffCpuSamples(const WantedEvent& wanted, TraceContext& context);

}  // namespace cairn
