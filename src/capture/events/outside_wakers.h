#pragma once

#include <absl/container/flat_hash_map.h>

#include "ingest/ingest.h"

namespace cairn {

// Names the threads that wake recorded ones without being recorded, and finds their mappings.
class OutsideWakers {
 public:
  explicit OutsideWakers(Ingest& ingest);

  // `name` is the thread's, if the event had it. Afterwards its stack can be walked.
  ThreadKey Introduce(TaskId task, std::string_view name, Nanoseconds time);

 private:
  struct Seen {
    std::string name;
    Nanoseconds time = 0;
  };

  ThreadKey OutsideNamespace(std::string_view name);

  Ingest& ingest_;
  bool can_use_proc_;
  absl::flat_hash_map<uint32_t, Seen> by_tid_;
  absl::flat_hash_map<std::string, ThreadKey> by_name_;
};

}  // namespace cairn
