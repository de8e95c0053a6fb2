#pragma once

#include <string>
#include <vector>

#include "analysis/query/selection.h"

namespace cairn {

struct TaskTrack {
  uint32_t id = 0;           // A ProcessId or a ThreadId.
  uint64_t weight = 0;       // Nanoseconds of CPU time, or else events.
  std::vector<double> bins;  // Cores in use, or else events.
};

struct ThreadTrack : TaskTrack {
  // The share of each bin that it spent so. Empty without context switches.
  std::vector<double> blocked;
  std::vector<double> ready;
};

struct ProcessTrack : TaskTrack {
  std::vector<ThreadTrack> threads;
  size_t unlisted_threads = 0;  // They count in its bins all the same.
};

struct TrackOptions {
  size_t bins = 1000;
  std::string search;  // Only tasks with this in their name, ID or command line, in any case.
  size_t max_processes = 100;
  size_t max_threads = 40;  // Of one process.
  size_t max_tracks = 400;
};

// What each process and thread did in the selection's range, busiest first. The tracks show CPU
// time, from context switches if there are any; without CPU time they count the selection's events.
// Unlike a Timeline, it takes memory only for the tasks that it lists.
struct TaskTracks {
  bool is_cpu = false;
  std::vector<ProcessTrack> processes;
  size_t unlisted_processes = 0;

  TaskTracks(const Profile& profile, const Selection& selection, const TrackOptions& options);
};

}  // namespace cairn
