#pragma once

#include <linux/perf_event.h>

#include "base/byte_reader.h"

namespace cairn::perf {

// The types that perf itself writes, and the kernel's that older headers lack.
enum RecordType : uint8_t {
  kDeferredChain = 22,
  kFirstToolRecord = 64,
  kAttributes = 64,
  kTracingData = 66,
  kBuildId = 67,
  kFinishedRound = 68,
  kHardwareTrace = 71,
  kEventUpdate = 78,
  kFeature = 80,
  kCompressed = 81,
  kCompressedAligned = 83,
  kLastToolRecord = 86,
};

inline perf_event_header HeaderOf(Bytes record) {
  return ByteReader(record, "a record").Read<perf_event_header>();
}

// Starts after the header.
inline ByteReader BodyOf(Bytes record) {
  ByteReader in(record, "its body");
  in.Take(sizeof(perf_event_header));
  return in;
}

}  // namespace cairn::perf
