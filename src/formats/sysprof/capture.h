#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "base/byte_reader.h"

namespace cairn::sysprof {

// Sysprof calls its records frames.
enum RecordType : uint8_t {
  kSample = 2,
  kMap = 3,
  kProcess = 4,
  kFork = 5,
  kJitMap = 7,
  kFileChunk = 13,
  kAllocation = 14,
  kLastKnownType = 17,
};

struct Record {
  int64_t time = 0;
  int32_t pid = 0;
  int16_t cpu = 0;
  uint8_t type = 0;
  ByteReader body;
};

// The records of a capture. It points into the bytes.
struct Capture {
  // Throws an Error that gives the offset. Bytes that are cut short give what they hold.
  explicit Capture(Bytes bytes);

  // A file that the capture embeds, unpacked. Empty if it has none of that name.
  std::string File(const std::string& path) const;

  std::string_view date;  // Of its start, in RFC 3339.
  int64_t start = 0;
  int64_t end = 0;
  std::vector<Record> records;  // Samples, mappings, names and forks, in time order.
  absl::flat_hash_map<uint64_t, std::string_view> generated_names;  // By made-up address.
  uint64_t allocations = 0;
  uint64_t unknown_records = 0;
  bool cut_short = false;

 private:
  void Add(Record record);

  absl::flat_hash_map<std::string_view, std::vector<Bytes>> chunks_;  // By path.
};

}  // namespace cairn::sysprof
