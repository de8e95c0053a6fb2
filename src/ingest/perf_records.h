#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <span>
#include <vector>

#include "ingest/ingest.h"

namespace cairn {

// A PERF_RECORD_SAMPLE. It points into the record.
struct PerfSample {
  Nanoseconds time = 0;
  TaskId task;
  uint64_t id = 0;
  uint32_t cpu = kNoCpu;
  uint64_t ip = 0;
  uint64_t address = 0;
  uint64_t period = 0;
  std::vector<uint64_t> kernel_chain;
  std::vector<uint64_t> user_chain;
  std::optional<uint64_t> cookie;  // If the user chain follows in a record of its own.
  Bytes counters;                  // With PERF_SAMPLE_READ, those of the group.
  Bytes raw;
  uint64_t register_abi = PERF_SAMPLE_REGS_ABI_NONE;
  Registers registers;
  Bytes stack;
  bool stack_was_copied = false;
};

// Reads the records of one perf event, live or from a file. Each starts with its
// perf_event_header. Damage throws an Error.
class PerfRecordReader {
 public:
  PerfRecordReader(const perf_event_attr& attributes, const Architecture& architecture)
      : attributes_(attributes), architecture_(&architecture) {}

  // Zero if records carry no time.
  Nanoseconds TimeOf(Bytes record) const;
  void ReadSample(Bytes record, PerfSample& sample) const;
  // For a record of a mapping. Absent unless it maps user code.
  std::optional<MapRecord> MappingOf(Bytes record) const;
  // Gives a record about tasks or mappings to `ingest`; false if it is of another type.
  bool ForwardTaskRecord(Bytes record, Ingest& ingest) const;
  // The task that a record other than a sample is about.
  TaskId TaskOf(Bytes record) const;

 private:
  bool Has(uint64_t sample_bit) const { return (attributes_.sample_type & sample_bit) != 0; }
  ByteReader Trailer(Bytes record) const;
  Bytes ReadCounters(ByteReader& in) const;
  void ReadUserState(ByteReader& in, PerfSample& sample) const;

  perf_event_attr attributes_;
  const Architecture* architecture_;
};

// A PERF_RECORD_LOST.
struct PerfLoss {
  uint64_t id = 0;
  uint64_t count = 0;
};

// Absent for a record of another type.
std::optional<PerfLoss> ReadPerfLoss(Bytes record);

// The user part of a sample's stack, from its registers and stack bytes or else from its chain.
// The result points into `sample` and `copy`.
StackRecord StackRecordOf(const PerfSample& sample, const Architecture& architecture,
                          std::optional<StackCopy>& copy);

}  // namespace cairn
