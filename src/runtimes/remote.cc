#include "runtimes/remote.h"

#include <array>

#include "base/error.h"

namespace cairn {

void Remote::FailAt(uint64_t address) { Fail("its memory at {:#x} cannot be read", address); }

std::vector<uint8_t> Remote::Copy(uint64_t address, uint64_t bytes) const {
  constexpr uint64_t kMostBytes = 16 << 20;
  if (bytes > kMostBytes) FailAt(address);
  std::vector<uint8_t> copy(bytes);
  if (bytes > 0 && !TryCopy(address, copy)) FailAt(address);
  return copy;
}

std::string Remote::Text(uint64_t address) const {
  std::array<uint8_t, 256> text{};
  if (reader_(ProcessAddress(address), std::span(text).first(text.size() - 1)) == 0)
    FailAt(address);
  return reinterpret_cast<const char*>(text.data());
}

}  // namespace cairn
