#pragma once

#include "agent/options.h"

namespace cairn {

// Samples the PID namespace until a signal asks to stop, and then delivers what it has. Throws an
// Error if it cannot start. Once it has, no failure ends it.
void RunAgent(const AgentOptions& options);

}  // namespace cairn
