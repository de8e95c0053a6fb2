#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "base/byte_reader.h"
#include "base/file_descriptor.h"

namespace cairn {

// Owns a memory mapping, or none.
class MappedFile {
 public:
  MappedFile() = default;
  MappedFile(MappedFile&& other) noexcept
      : bytes_(std::exchange(other.bytes_, {})), status_(std::move(other.status_)) {}
  MappedFile& operator=(MappedFile other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(status_, other.status_);
    return *this;
  }
  ~MappedFile();

  // The file from the page at `offset` on, copy-on-write. If someone truncates it, the lost pages
  // read as zeros.
  static MappedFile Private(const FileDescriptor& file, int64_t offset = 0);
  // Memory that is shared with the kernel. On failure the result is empty and errno says why.
  static MappedFile Shared(int descriptor, size_t size);
  static MappedFile Zeros(size_t size);
  static MappedFile CopyOf(Bytes bytes);

  // Unmaps all but so many bytes, which must be more than none.
  void Shorten(size_t size);

  Bytes bytes() const { return bytes_; }
  uint8_t* data() const { return bytes_.data(); }
  explicit operator bool() const { return !bytes_.empty(); }
  // That of the file when Private mapped it; null for other memory.
  const struct stat* status() const { return status_.get(); }

 private:
  static MappedFile Map(int descriptor, size_t size, int flags, int64_t offset = 0);

  std::span<uint8_t> bytes_;
  std::unique_ptr<const struct stat> status_;
};

}  // namespace cairn
