#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace cairn {

using Bytes = std::span<const uint8_t>;

inline Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline Bytes BytesOf(std::span<const uint64_t> words) {
  return {reinterpret_cast<const uint8_t*>(words.data()), words.size_bytes()};
}

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Reads little-endian values from untrusted bytes. Reading past the end throws an Error that
// names `what` was being read, and the offset.
class ByteReader {
 public:
  ByteReader(Bytes bytes, const char* what) : bytes_(bytes), what_(what) {}

  size_t offset() const { return offset_; }
  size_t remaining() const { return bytes_.size() - offset_; }
  bool done() const { return offset_ == bytes_.size(); }

  template <typename T>
  T Read() {
    static_assert(std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(&value, Take(sizeof value).data(), sizeof value);
    return value;
  }

  Bytes Take(uint64_t count) {
    if (count > remaining()) Reject("the data ends early");
    offset_ += count;
    return bytes_.subspan(offset_ - count, count);
  }

  // A reader that ends after the next `count` bytes, which this one skips. Offsets carry over.
  ByteReader Slice(uint64_t count);
  void Seek(uint64_t offset);

  uint64_t Uleb() {
    if (offset_ < bytes_.size() && bytes_[offset_] < 0x80) return bytes_[offset_++];
    return Leb(false);
  }
  int64_t Sleb() { return static_cast<int64_t>(Leb(true)); }
  std::string_view CString();

  [[noreturn]] void Reject(std::string_view problem) const;

 private:
  uint64_t Leb(bool is_signed);

  Bytes bytes_;
  size_t offset_ = 0;
  const char* what_;
};

}  // namespace cairn
