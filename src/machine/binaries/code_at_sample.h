#pragma once

#include <vector>

#include "base/address.h"
#include "base/byte_reader.h"

namespace cairn {

// What is known of a process's generated code as it was when a stack was taken.
struct CodeAtSample {
  struct Copy {
    ModuleRange range() const { return {start, start + bytes.size()}; }

    ModuleAddress start;  // For generated code, this equals the address in the process.
    std::vector<uint8_t> bytes;
  };

  // The copy with the most code after the address, and with room for a call before it if any has.
  const Copy* Find(ModuleAddress address) const {
    constexpr uint64_t kLongestCall = 8;
    const auto merit = [&](const Copy& copy) {
      return std::pair(std::min(address - copy.start, kLongestCall), copy.range().end);
    };
    const Copy* best = nullptr;
    for (const Copy& copy : copies) {
      if (copy.range().Contains(address) && (best == nullptr || merit(copy) > merit(*best)))
        best = &copy;
    }
    return best;
  }
  size_t CountBytes() const {
    size_t bytes = 0;
    for (const Copy& copy : copies) bytes += copy.bytes.size();
    return bytes;
  }

  std::vector<Copy> copies;
  // The thread is stopped until its stack has been walked, so the code of its frames stays.
  bool is_held_still = false;
  // If not zero, the fast walker found that this process had the code of its excerpts.
  uint32_t walked_process = 0;
};

}  // namespace cairn
