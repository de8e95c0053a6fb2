#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <optional>

#include "capture/record_source.h"

namespace cairn {

// Holds back the records of each new process until something needs them. At a low rate, nearly all
// short processes end without a sample, and replaying their forks, mappings and exits would be most
// of what a recording costs. The replay thread owns it.
class DeferredProcesses {
 public:
  // Delivers the record, after any that it needs, or else keeps a copy.
  void Pass(RecordSource& source, Nanoseconds time, Bytes record);
  // Delivers those of the processes that still run, whose binaries and interpreters must be found
  // while they do. One that has exited can be sampled for a moment more, and is then forgotten.
  void EndBatch(Nanoseconds time);

 private:
  struct Held {
    Nanoseconds born = 0;
    uint32_t parent = 0;
    bool has_exited = false;
    std::vector<uint64_t> words;  // For each record: its source, its size, and its bytes.
  };

  static void Keep(RecordSource& source, Bytes record, Held& held);
  void Release(uint32_t pid);
  void ReleaseChildrenOf(uint32_t parent);
  void ReleaseAll();
  std::optional<Held> Take(uint32_t pid);

  absl::flat_hash_map<uint32_t, Held> held_;  // By pid. No parent of one of these is among them.
  absl::flat_hash_map<uint32_t, size_t> children_;  // How many of them each process has.
  std::deque<std::pair<Nanoseconds, uint32_t>> births_;
  size_t births_in_batch_ = 0;
};

}  // namespace cairn
