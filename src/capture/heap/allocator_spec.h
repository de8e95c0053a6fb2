#pragma once

#include <array>
#include <string>

#include "shim/allocators.h"

namespace cairn {

// A function to probe, and how to read a call to it.
struct AllocatorSpec {
  std::string heap;      // Empty for the C library's functions and the operators.
  std::string binary;    // Empty for any that is at hand.
  std::string function;  // Empty for all of heap::kAllocators.
  heap::Shape shape = heap::Shape::kMalloc;
  bool is_beside_malloc = false;  // It is of a known allocator that does not replace malloc.
  // Where each argument of the shape's model, such as realloc, is among the function's.
  std::array<uint8_t, 6> order = {0, 1, 2, 3, 4, 5};
};

// From "BINARY", or "[HEAP=][BINARY:]FUNCTION(ARGUMENTS)", where each argument is `size`, `count`,
// `block` or `_`. Throws a UsageError.
AllocatorSpec ParseAllocator(std::string_view text);

}  // namespace cairn
