#pragma once

#include <optional>

#include "base/address.h"
#include "base/byte_reader.h"

namespace cairn {

// What the code of a PLT stub says about its function: the slot that it jumps through, or the
// index of the relocation that it asks the dynamic linker for. If neither, it is no stub.
struct StubCode {
  uint64_t size = 0;
  std::optional<ModuleAddress> slot;
  std::optional<uint32_t> relocation_index;
};

namespace x86_64 {
StubCode ReadStub(Bytes code, ModuleAddress address);
}  // namespace x86_64

namespace aarch64 {
StubCode ReadStub(Bytes code, ModuleAddress address);
}  // namespace aarch64

}  // namespace cairn
