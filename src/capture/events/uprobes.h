#pragma once

#include "capture/events/tracer.h"

namespace cairn {

bool HasUprobes();
// From "BINARY:FUNCTION". A binary without a slash is looked for as a program and as a library.
// Throws an Error that says which part is wrong.
UprobeRecipe FindUprobe(const std::string& text);

void AddUprobe(const WantedEvent& wanted, const UprobeRecipe& recipe, TraceContext& context);

}  // namespace cairn
