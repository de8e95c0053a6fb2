#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/byte_reader.h"

namespace cairn {

// The memory of a runtime's process as it is now. All but the first two throw an Error if it cannot
// be read.
class Remote {
 public:
  // It returns how many bytes it read.
  using Reader = std::function<size_t(ProcessAddress, std::span<uint8_t>)>;

  explicit Remote(Reader reader) : reader_(std::move(reader)) {}

  size_t CopySome(uint64_t address, std::span<uint8_t> to) const {
    return reader_(ProcessAddress(address), to);
  }
  bool TryCopy(uint64_t address, std::span<uint8_t> to) const {
    return CopySome(address, to) == to.size();
  }
  std::vector<uint8_t> Copy(uint64_t address, uint64_t bytes) const;
  template <typename T = uint64_t>
  T Read(uint64_t address) const {
    T value{};
    if (!TryCopy(address, {reinterpret_cast<uint8_t*>(&value), sizeof value})) FailAt(address);
    return value;
  }
  // One that ends in a zero. It is cut at 255 bytes.
  std::string Text(uint64_t address) const;

 private:
  [[noreturn]] static void FailAt(uint64_t address);

  Reader reader_;
};

// A field of a structure that has been copied. It throws an Error if that is too short.
template <typename T = uint64_t>
T FieldAt(Bytes structure, uint64_t offset) {
  ByteReader in(structure, "a record of the runtime's");
  in.Take(offset);
  return in.Read<T>();
}

}  // namespace cairn
