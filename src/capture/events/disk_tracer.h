#pragma once

#include "capture/events/tracer.h"

namespace cairn {

// Joins each block request, in the thread that queued it, with its completion.
std::unique_ptr<Tracer> TraceDisks(std::span<const WantedEvent> events, TraceContext& context);

}  // namespace cairn
