#pragma once

#include "capture/events/tracer.h"

namespace cairn {

// Joins the entries of system calls with their exits. One stack serves every kind that wants a
// call.
std::unique_ptr<Tracer> TraceSystemCalls(std::span<const WantedEvent> events,
                                         TraceContext& context);

}  // namespace cairn
