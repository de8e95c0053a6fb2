#pragma once

#include "unwind/walk/code_map.h"

namespace cairn {

enum class Called : uint8_t {
  kNo,
  kYes,
  // A switch enters a new fiber by "returning" to its function. That address passes for a return
  // address if the function before it happens to end in a call.
  kOrEntersFiber,
};

// Whether the caller's address follows a call that can have led to the callee.
Called CheckCall(const CodeLocation& caller, const CodeLocation& callee, bool callee_is_return);

}  // namespace cairn
