#pragma once

#include "formats/input.h"
#include "formats/json/document.h"

namespace cairn {

bool IsSpeedscope(json::Value root);
// Reads speedscope's own JSON. Each of its profiles is a thread.
void ReadSpeedscope(const json::Document& document, const Input& input, ProfileBuilder& builder);

}  // namespace cairn
