#pragma once

#include <deque>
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

  // `others` are the files data.0, data.1 and so on of a folder. They hold nothing but records.
  RecordStream(const Input& input, std::span<const Input> others, Header& header, Deliver deliver);

  // Throws an Error that gives the offset of a damaged record.
  void Run();
  uint64_t skipped() const { return skipped_; }
  // The size of a file that is cut short.
  std::optional<size_t> cut_short_at() const { return cut_short_at_; }

 private:
  struct File {
    const Input& input;
    std::string name;  // Empty for the one with the header.
    size_t next = 0;
    size_t end = 0;
    Nanoseconds latest = 0;
    std::optional<ZstdStream> zstd;
    std::vector<uint8_t> partial;  // A record may lie across two compressed ones.
  };
  struct Place {
    File* file = nullptr;
    size_t offset = 0;
  };
  struct Queued {
    Nanoseconds time = 0;
    Bytes record;
    size_t event = 0;
    Place place;
    std::vector<uint8_t> copy;  // If it was compressed.
  };

  // Takes the file's next record. False at its end.
  bool Step(File& file);
  void MergeOthers();
  void Take(Bytes record, Bytes extra, bool unpacked);
  void Unpack(Bytes packed);
  void Queue(Bytes record, bool unpacked);
  void FlushUpTo(Nanoseconds time);
  void Touched(size_t bytes);

  std::deque<File> files_;
  Header& header_;
  Deliver deliver_;
  Place place_;  // Of the record in hand.
  std::vector<Queued> queue_;
  size_t copied_bytes_ = 0;
  size_t touched_bytes_ = 0;
  Nanoseconds latest_of_last_round_ = 0;
  size_t flush_size_ = 0;

  uint64_t read_bytes_ = 0;
  uint64_t unpacked_bytes_ = 0;
  uint64_t unpacked_records_ = 0;
  uint64_t skipped_ = 0;
  std::optional<size_t> cut_short_at_;
};

}  // namespace cairn::perf
