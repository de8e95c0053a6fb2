#pragma once

#include "formats/firefox/thread.h"

namespace cairn::firefox {

// The times of a table of samples, in milliseconds.
Numbers TimesOf(Value table);

// Makes events of a thread's samples and allocations.
class SampleReader {
 public:
  SampleReader(ProfileBuilder& builder, Value meta, const TimeRange& range);

  // Comes first for all threads: cycles become time by the highest rate at which any thread ran.
  void Calibrate(Value thread);
  void Read(const ThreadInput& input);

 private:
  void ReadSamples(Value table, const ThreadInput& input);
  void ReadAllocations(Value table, std::string_view kind_name, const ThreadInput& input);

  ProfileBuilder& builder_;
  const TimeRange& range_;
  KindId samples_;
  std::map<std::string_view, KindId> allocations_;
  double interval_ms_;
  bool lacks_cpu_ = false;
  bool counts_cycles_ = false;
  double cpu_units_per_ms_ = 0;
};

}  // namespace cairn::firefox
