#pragma once

#include <deque>

#include "base/byte_writer.h"
#include "profile/facts.h"
#include "profile/file/chunk.h"

namespace cairn {

// Holds the end of a recording in memory, as a ProfileWriter has encoded it. Events are let go a
// part at a time, and a segment's tables with the last of its parts. One thread owns it.
class RecentParts {
 public:
  struct About {
    Nanoseconds time = 0;  // All of its events had ended by then.
    uint64_t allocations = 0;
    facts::Sums sums;  // As they were at that time.
  };

  // Past this many bytes, the oldest parts go early.
  explicit RecentParts(uint64_t most_bytes) : most_bytes_(most_bytes) {}

  // Says what the next bytes are of. Parts are numbered from zero.
  void BeginPart(About about);
  // Takes what the writer gives in one call.
  void Add(Bytes bytes);
  void ForgetBefore(Nanoseconds time);
  // Drops the events of one part, which must hold no allocations.
  void ForgetEventsOf(uint64_t part);

  // A file with all the tables, and with the events of the parts up to this one.
  FileDescriptor FileUpTo(uint64_t last_part) const;
  // What had been counted by this time, or by the oldest that is still known.
  const facts::Sums& SumsAt(Nanoseconds time) const;
  // Some events that ended before this are gone.
  Nanoseconds complete_from() const { return forgotten_.time; }
  uint64_t bytes() const { return bytes_; }

 private:
  struct Part {
    About about;
    uint64_t number = 0;
    uint64_t segment = 0;
    ByteWriter blocks;
  };
  struct Tables {
    SegmentStart start;
    ByteWriter chunks;
  };

  void ForgetOldest();

  const uint64_t most_bytes_;
  uint64_t bytes_ = 0;
  uint64_t next_part_ = 0;
  About forgotten_;  // The last part that was.
  std::deque<Part> parts_;
  std::deque<Tables> segments_;
};

}  // namespace cairn
