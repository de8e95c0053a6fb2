#pragma once

#include <functional>

#include "formats/input.h"
#include "formats/perf/header.h"
#include "formats/unpack.h"

namespace cairn::perf {

// Unpacks the records of a perf.data file, gives the header those that are its own, and delivers
// the kernel's in time order.
class RecordStream {
 public:
  // Gets a record and the index of its event.
  using Deliver = std::function<void(Bytes, size_t)>;

  RecordStream(const Input& input, Header& header, Deliver deliver)
      : input_(input), header_(header), deliver_(std::move(deliver)) {}

  // Throws an Error that gives the offset of a damaged record.
  void Run();
  uint64_t skipped() const { return skipped_; }
  bool cut_short() const { return cut_short_; }

 private:
  struct Queued {
    Nanoseconds time = 0;
    Bytes record;
    size_t event = 0;
    size_t offset = 0;
    std::vector<uint8_t> copy;  // If it was compressed.
  };

  void Take(Bytes record, Bytes extra, bool unpacked);
  void Unpack(Bytes packed);
  void Queue(Bytes record, bool unpacked);
  void FlushUpTo(Nanoseconds time);
  void Touched(size_t bytes);

  const Input& input_;
  Header& header_;
  Deliver deliver_;
  size_t offset_ = 0;  // Of the record in hand.
  std::vector<Queued> queue_;
  size_t copied_bytes_ = 0;
  size_t touched_bytes_ = 0;
  Nanoseconds latest_ = 0;
  Nanoseconds latest_of_last_round_ = 0;
  size_t flush_size_ = 0;

  std::optional<ZstdStream> zstd_;
  std::vector<uint8_t> partial_;  // A record may lie across two compressed ones.
  uint64_t unpacked_bytes_ = 0;
  uint64_t unpacked_records_ = 0;
  uint64_t skipped_ = 0;
  bool cut_short_ = false;
};

}  // namespace cairn::perf
