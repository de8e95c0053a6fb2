#pragma once

#include "analysis/latency/slow_calls.h"
#include "cli/output.h"

namespace cairn {

void PrintSlowCall(SlowCalls& slow, const TimedCall& call, size_t rank, Output& out);

}  // namespace cairn
