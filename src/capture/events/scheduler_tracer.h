#pragma once

#include "capture/events/tracer.h"

namespace cairn {

// Makes CSwitch and ReadyThread events.
std::unique_ptr<Tracer> TraceScheduler(std::span<const WantedEvent> events, TraceContext& context);

}  // namespace cairn
