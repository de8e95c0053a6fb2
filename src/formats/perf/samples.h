#pragma once

#include <deque>

#include "formats/perf/event_names.h"
#include "formats/perf/header.h"
#include "ingest/perf_records.h"

namespace cairn::perf {

// Makes events of samples, and counts those that were lost.
class Samples {
 public:
  // Without an architecture, copies of stacks cannot be walked.
  Samples(const Header& header, const Architecture* architecture, Ingest& ingest)
      : header_(header), architecture_(architecture), ingest_(ingest), names_(ingest.builder()) {}

  const PerfRecordReader& ReaderOf(size_t event) { return SourceOf(event).reader; }
  void AddSample(Bytes record, size_t event);
  void AddDeferredChain(Bytes record, size_t event);
  void AddLoss(Bytes record, size_t event);
  // Adds the samples of this thread that still wait for their user frames.
  void Settle(uint32_t tid);
  void Finish();
  // The time of the first sample.
  std::optional<Nanoseconds> start() const { return start_; }

 private:
  struct Source {
    PerfRecordReader reader;
    std::optional<KindId> kind;  // Absent for an event that only tracks tasks.
    std::vector<TracepointField> fields;
    int64_t cpu_time = 0;  // Of each sample, if the period does not say.
    bool has_address = false;
  };
  struct Pending {
    PerfSample sample;
    size_t event = 0;
    std::vector<int64_t> values;
  };

  const Source& SourceOf(size_t event);
  Source Describe(const EventDescription& event);
  void AddGroupMembers(size_t leader);
  void Add(size_t event);
  void Emit(const PerfSample& sample, size_t event, std::span<const int64_t> values);

  const Header& header_;
  const Architecture* architecture_;
  Ingest& ingest_;
  KindNames names_;
  std::deque<Source> sources_;
  std::optional<Nanoseconds> start_;
  PerfSample sample_;
  std::vector<int64_t> values_;
  std::map<uint32_t, std::vector<Pending>> pending_;  // By thread.
  absl::flat_hash_map<uint64_t, uint64_t> counters_;  // The last value of each, by ID.
  uint64_t lost_ = 0;
  uint64_t lost_in_summary_ = 0;
};

}  // namespace cairn::perf
