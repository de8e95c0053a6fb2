#pragma once

#include <absl/container/flat_hash_map.h>

#include "runtimes/remote.h"
#include "runtimes/v8/build.h"

namespace cairn::v8 {

// The first words of an object, as they were at one moment.
struct Object {
  template <typename T = uint64_t>
  T At(uint64_t offset) const {
    return FieldAt<T>(head, offset);
  }
  uint32_t SmallIntegerAt(uint64_t offset) const { return At(offset) >> 32; }
  bool is_string() const { return type < 128; }

  uint64_t start = 0;
  uint16_t type = 0;
  std::array<uint8_t, 96> head{};
};

// Reads the objects of a V8 that runs on meanwhile. All throw an Error if they meet nonsense.
class Heap {
 public:
  Heap(std::shared_ptr<const Layout> layout, Remote remote)
      : layout_(std::move(layout)), remote_(std::move(remote)) {}

  const Layout& layout() const { return *layout_; }
  const Remote& remote() const { return remote_; }

  static bool IsPointer(uint64_t word) { return word % 2 == 1; }
  // Absent unless the word points at a map.
  std::optional<uint16_t> TypeOfMap(uint64_t map);
  Object Read(uint64_t pointer);
  Object Read(uint64_t pointer, uint16_t type);
  uint64_t ElementOf(const Object& array, uint64_t index) const;
  std::vector<uint8_t> BytesOf(uint64_t byte_array);
  // At most so many characters of it.
  std::u16string TextOf(const Object& string, uint64_t most);
  // In UTF-8. Empty unless the word is a string.
  std::string NameOf(uint64_t word);

 private:
  void Append(const Object& string, uint64_t from, uint64_t count, int& budget, std::u16string& to);

  std::shared_ptr<const Layout> layout_;
  Remote remote_;
  absl::flat_hash_map<uint64_t, uint16_t> types_;  // By map. Those that Cairn meets never move.
};

}  // namespace cairn::v8
