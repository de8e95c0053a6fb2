#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_reader.h"

struct ZSTD_DCtx_s;

namespace cairn {

struct Unpacked {
  std::string content;
  bool cut_short = false;
};

// Throws an Error if `packed` bytes may not become `expanded` bytes.
void CheckExpansion(uint64_t packed, uint64_t expanded);

bool IsPacked(Bytes bytes);
// The content of a gzip or zstd file, or the largest member of a zip file that `wanted` accepts,
// given its first bytes.
Unpacked Unpack(Bytes bytes, absl::FunctionRef<bool(Bytes)> wanted);

// One zstd stream that arrives in pieces.
class ZstdStream {
 public:
  ZstdStream();

  // Calls `take` with what comes out, a bit at a time. Throws an Error if the data is damaged.
  void Add(Bytes packed, absl::FunctionRef<void(Bytes)> take);
  bool at_frame_end() const { return at_frame_end_; }

 private:
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  std::vector<uint8_t> block_;
  uint64_t offset_ = 0;
  bool at_frame_end_ = true;
};

}  // namespace cairn
