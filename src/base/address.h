#pragma once

#include <compare>
#include <cstdint>
#include <utility>

namespace cairn {

// An address in one kind of address space. Different kinds do not convert to each other.
template <typename Space>
struct Address {
  uint64_t value = 0;

  constexpr Address() = default;
  constexpr explicit Address(uint64_t raw) : value(raw) {}

  constexpr Address operator+(uint64_t bytes) const { return Address(value + bytes); }
  constexpr Address operator-(uint64_t bytes) const { return Address(value - bytes); }
  constexpr uint64_t operator-(Address other) const { return value - other.value; }
  constexpr auto operator<=>(const Address&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, Address address) {
    return H::combine(std::move(hash), address.value);
  }
};

// A position in a file.
using FileOffset = Address<struct FileSpace>;
// An address as the linker assigned it: the ELF virtual address.
using ModuleAddress = Address<struct ModuleSpace>;
// An address in a running process.
using ProcessAddress = Address<struct ProcessSpace>;

// The addresses from `start` up to, but not including, `end`.
template <typename A>
struct Range {
  A start;
  A end;

  constexpr bool Contains(A address) const { return start <= address && address < end; }
  constexpr bool Overlaps(Range other) const { return start < other.end && other.start < end; }
  constexpr bool empty() const { return end <= start; }
  constexpr uint64_t size() const { return empty() ? 0 : end - start; }
  constexpr Range Within(Range outer) const {
    return {start < outer.start ? outer.start : start, outer.end < end ? outer.end : end};
  }
  constexpr bool operator==(const Range&) const = default;
};

using ModuleRange = Range<ModuleAddress>;
using ProcessRange = Range<ProcessAddress>;

inline constexpr uint64_t kPageBytes = 4096;

}  // namespace cairn
