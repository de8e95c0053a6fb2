#pragma once

#include "capture/events/tracer.h"

namespace cairn {

// Whether the kernel says that it has no such counter.
bool IsMissing(const CounterRecipe& counter);
bool CountsCycles(const CounterRecipe& counter);
// From perf's "PMU/EVENT/" or "PMU/term=value,.../". Throws a UsageError.
CounterRecipe ParseRawCounter(const std::string& text);

void AddCounter(const WantedEvent& wanted, CounterRecipe counter, TraceContext& context);

}  // namespace cairn
