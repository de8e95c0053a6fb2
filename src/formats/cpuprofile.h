#pragma once

#include "formats/input.h"
#include "formats/json/document.h"

namespace cairn {

bool IsCpuProfile(json::Value root);
// Reads V8's .cpuprofile, which `node --cpu-prof` and Chrome's DevTools write.
void ReadCpuProfile(const json::Document& document, const Input& input, ProfileBuilder& builder);

}  // namespace cairn
