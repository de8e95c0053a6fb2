#pragma once

#include <absl/functional/function_ref.h>

#include <deque>
#include <vector>

#include "formats/etl/record.h"

namespace cairn::etl {

// The records of an ETL file, unpacked and in time order. The file's bytes must outlive it.
class Trace {
 public:
  // Throws an Error that gives the offset. A file that is cut short gives what it holds.
  explicit Trace(Bytes file);

  // An Error that `visit` throws gains the record's place in the file.
  void ForEach(absl::FunctionRef<void(const Record&)> visit) const;
  Nanoseconds Length(uint64_t ticks) const;
  Nanoseconds SinceStart(uint64_t ticks) const {
    return ticks > start_ ? Length(ticks - start_) : 0;
  }

  std::string machine;
  std::string kernel;
  Nanoseconds date = 0;  // Of its start, since the Unix epoch. Zero if it is not known.
  Nanoseconds duration = 0;
  uint64_t lost_events = 0;
  uint64_t lost_buffers = 0;
  uint64_t damaged_buffers = 0;
  bool cut_short = false;

 private:
  void ReadBuffer(Bytes buffer, uint64_t offset, size_t file_size);
  void ReadRecords(ByteReader in, Record common, bool whole);
  void ReadFileHeader(const Record& record);

  std::vector<Record> records_;
  std::deque<std::vector<uint8_t>> owned_;
  uint64_t unpacked_bytes_ = 0;
  uint16_t compression_ = 0;
  uint32_t buffers_written_ = 0;
  uint64_t start_ = 0;
  uint64_t ticks_per_second_ = 0;
};

// Replaces each batch of compact context switches with the switches in it, whose payloads it adds
// to `owned`.
void ExpandCompactSwitches(std::vector<Record>& records, std::deque<std::vector<uint8_t>>& owned);

}  // namespace cairn::etl
