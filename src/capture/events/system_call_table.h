#pragma once

#include <span>

#include "capture/events/recipe.h"

namespace cairn {

struct SystemCall {
  static constexpr uint8_t kResult = 7;

  std::string_view name;
  uint16_t number = 0;
  // Which argument holds each of these, counted from 1; kResult; or 0 for none.
  uint8_t descriptor = 0;
  uint8_t path = 0;
  uint8_t bytes = 0;
  uint8_t address = 0;

  // The CallRecipe::Extra that it has.
  uint8_t Extras() const;
};

// By number. Those that Cairn does not know are named after it.
std::span<const SystemCall> SystemCalls();
// Null if this architecture has no such call.
const SystemCall* FindSystemCall(std::string_view name);

}  // namespace cairn
