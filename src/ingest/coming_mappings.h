#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "machine/processes.h"

namespace cairn {

// The mapping events that have been drained but not yet replayed. The draining thread adds them,
// and the replay thread asks whether one explains what /proc already shows.
class ComingMappings {
 public:
  void Add(const MapRecord& record);
  void ForgetUpTo(Nanoseconds time);
  // Whether the process mapped something over the range between the two times. An event may still
  // be in its ring, so this waits a moment if the second time has only just passed.
  bool Await(uint32_t pid, ProcessRange range, Nanoseconds after, Nanoseconds until);

 private:
  struct Event {
    Nanoseconds time = 0;
    uint32_t pid = 0;
    ProcessRange range;
  };

  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<Event> events_;  // In order within each ring.
};

}  // namespace cairn
