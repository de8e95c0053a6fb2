#pragma once

#include "formats/input.h"

namespace cairn {

// Any JSON object is taken for one, so that the reader can say what it lacks.
bool IsFirefoxProfile(Bytes start);
// Reads the Firefox Profiler's processed form, and the Gecko form that the browser writes.
void ReadFirefoxProfile(const Input& input, ProfileBuilder& builder);

}  // namespace cairn
