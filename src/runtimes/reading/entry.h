#pragma once

#include <cstdint>

namespace cairn {

// One of a section, as format.h describes it.
struct SectionEntry {
  uint8_t type;
  uint8_t detail;
  uint16_t index;
  uint32_t number;
  uint64_t value;
};

}  // namespace cairn
