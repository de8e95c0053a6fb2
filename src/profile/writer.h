#pragma once

#include <functional>
#include <memory>

#include "base/byte_reader.h"
#include "profile/builder.h"

namespace cairn {

// Random, and never zero.
uint64_t NewRecordingId();

// Writes one recording, part by part. After each call, all that was written can be read. It
// belongs to one thread at a time, which need not be the builder's.
class ProfileWriter {
 public:
  explicit ProfileWriter(std::function<void(Bytes)> write);
  ~ProfileWriter();

  // Adds to the open segment. If none is open, this starts one, and the part must be a builder's
  // first.
  void Write(SegmentPart part);
  // Ends the open segment with its index, so that it can be read alone.
  void Seal();
  // The same, and marks the file as complete.
  void Finish();

  // Writes a whole recording of one segment.
  static void WriteAll(ProfileBuilder& builder, std::function<void(Bytes)> write);

 private:
  class OpenSegment;

  OpenSegment& Open();
  void Close(bool is_last);

  std::function<void(Bytes)> write_;
  uint64_t recording_;
  uint64_t segments_ = 0;
  uint64_t allocations_ = 0;
  std::unique_ptr<OpenSegment> open_;
};

}  // namespace cairn
