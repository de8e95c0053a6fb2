#pragma once

#include "formats/input.h"
#include "formats/json/document.h"

namespace cairn {

bool IsFirefoxProfile(json::Value root);
// Reads the Firefox Profiler's processed form, and the Gecko form that the browser writes.
void ReadFirefoxProfile(const json::Document& document, const Input& input,
                        ProfileBuilder& builder);

}  // namespace cairn
