#include "runtimes/v8/heap.h"

#include <utf8.h>

#include "base/error.h"

namespace cairn::v8 {
namespace {

constexpr uint64_t kMapType = 12;
constexpr uint64_t kArrayLength = 8;
constexpr uint64_t kArrayData = 16;
constexpr uint64_t kStringLength = 12;
constexpr uint64_t kStringData = 16;

// A weak pointer has one more bit.
uint64_t Untagged(uint64_t pointer) { return pointer & ~uint64_t{3}; }

}  // namespace

std::optional<uint16_t> Heap::TypeOfMap(uint64_t map) {
  constexpr size_t kMostMaps = 1000;
  if (const auto known = types_.find(map); known != types_.end()) return known->second;
  // The map of all maps is its own.
  std::array<uint8_t, 16> head{};
  if (!IsPointer(map) || !remote_.TryCopy(map - 1, head)) return std::nullopt;
  const uint64_t meta = FieldAt(head, 0);
  std::array<uint8_t, 8> again{};
  if (!IsPointer(meta) || !remote_.TryCopy(meta - 1, again) || FieldAt(again, 0) != meta)
    return std::nullopt;
  if (types_.size() == kMostMaps) types_.clear();
  return types_[map] = FieldAt<uint16_t>(head, kMapType);
}

Object Heap::Read(uint64_t pointer) {
  Object object{Untagged(pointer)};
  // The collector leaves an object's new address in the place of its map.
  for (int moves = 0; IsPointer(pointer) && moves < 2; ++moves) {
    if (remote_.CopySome(object.start, object.head) < 2 * sizeof pointer) break;
    if (const std::optional<uint16_t> type = TypeOfMap(object.At(0))) {
      object.type = *type;
      return object;
    }
    object.start = object.At(0);
  }
  Fail("an object has gone");
}

Object Heap::Read(uint64_t pointer, uint16_t type) {
  Object object = Read(pointer);
  if (object.type != type) Fail("an object has given way to another");
  return object;
}

uint64_t Heap::ElementOf(const Object& array, uint64_t index) const {
  if (index >= array.SmallIntegerAt(kArrayLength)) Fail("an array is too short");
  const uint64_t offset = kArrayData + index * sizeof index;
  return offset < array.head.size() ? array.At(offset) : remote_.Read(array.start + offset);
}

std::vector<uint8_t> Heap::BytesOf(uint64_t byte_array) {
  const Object array = Read(byte_array);
  return remote_.Copy(array.start + kArrayData, array.SmallIntegerAt(kArrayLength));
}

// NOLINTNEXTLINE(misc-no-recursion): the budget bounds it.
void Heap::Append(const Object& string, uint64_t from, uint64_t count, int& budget,
                  std::u16string& to) {
  enum Form : uint8_t { kFlat = 0, kJoined = 1, kExternal = 2, kSliced = 3, kMoved = 5 };
  constexpr uint16_t kForm = 7;
  constexpr uint16_t kHasOneByte = 8;
  constexpr uint16_t kIsUncached = 16;
  if (count == 0) return;
  if (--budget < 0 || !string.is_string() || from + count > string.At<uint32_t>(kStringLength))
    Fail("a string makes no sense");
  const int form = string.type & kForm;
  if (form == kFlat || form == kExternal) {
    if (form == kExternal && (string.type & kIsUncached) != 0) Fail("a string is not at hand");
    const uint64_t data = form == kFlat ? string.start + kStringData : string.At(kStringData + 8);
    const uint64_t width = (string.type & kHasOneByte) != 0 ? 1 : 2;
    constexpr uint64_t kAtOnce = 1 << 20;
    for (uint64_t done = 0; done < count; done += kAtOnce) {
      const std::vector<uint8_t> bytes =
          remote_.Copy(data + (from + done) * width, std::min(count - done, kAtOnce) * width);
      const size_t old = to.size();
      to.resize(old + bytes.size() / width);
      width == 1 ? void(std::ranges::copy(bytes, &to[old]))
                 : void(std::memcpy(&to[old], bytes.data(), bytes.size()));
    }
    return;
  }
  const Object first = Read(string.At(kStringData));
  if (form == kSliced) from += string.SmallIntegerAt(kStringData + 8);
  const uint64_t length = first.At<uint32_t>(kStringLength);
  const uint64_t of_first =
      form == kJoined ? std::min(count, length - std::min(from, length)) : count;
  Append(first, from, of_first, budget, to);
  if (of_first < count)
    Append(Read(string.At(kStringData + 8)), from + of_first - length, count - of_first, budget,
           to);
}

std::u16string Heap::TextOf(const Object& string, uint64_t most) {
  int budget = 256;
  std::u16string text;
  Append(string, 0, std::min<uint64_t>(string.At<uint32_t>(kStringLength), most), budget, text);
  return text;
}

std::string Heap::NameOf(uint64_t word) {
  constexpr uint64_t kMostCharacters = 4096;
  const std::optional<Object> object = IsPointer(word) ? std::optional(Read(word)) : std::nullopt;
  if (!object || !object->is_string()) return "";
  try {
    return utf8::utf16to8(TextOf(*object, kMostCharacters));
  } catch (const utf8::exception&) {
    return "<not Unicode>";
  }
}

}  // namespace cairn::v8
