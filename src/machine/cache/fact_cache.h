#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "base/byte_writer.h"
#include "base/mapped_file.h"

namespace cairn {

// A folder of facts that depend only on the content of binaries. Nothing here fails: an entry that
// is damaged, or was written by another user or another build of Cairn, is simply not found. Any
// thread may use it, and several processes may share the folder.
class FactCache {
 public:
  static constexpr uint64_t kMostBytes = 256 << 20;
  static constexpr size_t kMostEntries = 2048;

  // Null if the folder cannot be made, or if another user could write to it.
  static std::unique_ptr<FactCache> Open(const std::filesystem::path& folder,
                                         uint64_t most_bytes = kMostBytes);

  // Stands for the file's content and owner, since one user's files must not speak for another's.
  // Absent if others can change the file, or if it would take reading more than `most_read`.
  std::optional<std::string> KeyOf(const MappedFile& file, uint64_t most_read = UINT64_MAX);

  // A key is any text.
  std::optional<std::string> Read(std::string_view key) const;
  // The same for a large entry, of which little will be read again. Empty if there is none.
  MappedFile Map(std::string_view key) const;
  void Write(std::string_view key, Bytes facts);
  // For destructors. If memory is short, nothing is written.
  void TryWrite(std::string_view key, absl::FunctionRef<ByteWriter()> make) noexcept;

 private:
  // Without it, a binary could be made whose hash is that of another.
  using Secret = std::array<uint8_t, 192>;

  FactCache(std::filesystem::path folder, uint64_t most_bytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  bool LoadSecret();
  std::string Hash(Bytes bytes) const;
  std::string NameOf(std::string_view key) const;
  std::string ChecksumOf(const std::string& name, Bytes facts) const;
  // The entry without its checksum. Absent if that is wrong.
  std::optional<Bytes> FactsIn(const std::string& name, Bytes entry) const;
  void Store(const std::string& name, std::initializer_list<Bytes> parts) const;
  uint64_t AddToTally(uint64_t bytes) const;
  void Trim();

  const std::filesystem::path folder_;
  const uint64_t most_bytes_;
  Secret secret_{};
  std::string build_;
};

// The cache of this process: none, unless it has been given a folder before any binary is opened.
// It is opened at its first use. `on_refusal` is called if that fails.
void UseFactCache(std::filesystem::path folder, void (*on_refusal)(const std::string& folder));
FactCache* SharedFactCache();

}  // namespace cairn
