#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/byte_reader.h"

namespace cairn {

enum class Machine : uint8_t { kOther, kAmd64, kArm64 };

struct Segment {
  ModuleRange range;  // The part that the file fills.
  FileOffset offset;
  Bytes bytes;  // Shorter than the range if the file is cut short or holds only debug info.
  bool executable = false;
  bool writable = false;
};

// Code and data as they are laid out in memory, whatever they were loaded from.
class Image {
 public:
  virtual ~Image() = default;

  Machine machine() const { return machine_; }
  const std::vector<Segment>& segments() const { return segments_; }

  const Segment* SegmentAt(ModuleAddress address) const;
  // The bytes from `address` to the end of its segment; empty if there are none.
  Bytes BytesAt(ModuleAddress address) const;
  // The same, in executable segments only.
  Bytes CodeAt(ModuleAddress address) const;
  // Up to `count` bytes of code that end at `address`.
  Bytes CodeBefore(ModuleAddress address, size_t count) const;
  // From the first executable byte to the last.
  ModuleRange CodeExtent() const;

  // The address of the first byte of an executable mapping of `size` bytes at `offset`.
  std::optional<ModuleAddress> AddressOfMapping(FileOffset offset, uint64_t size) const;

 protected:
  Machine machine_ = Machine::kOther;
  std::vector<Segment> segments_;
};

}  // namespace cairn
