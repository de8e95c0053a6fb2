#pragma once

#include "machine/walks/stack_checker.h"
#include "machine/workers.h"

namespace cairn {

struct WalkLimits {
  size_t bytes_of_process = 24 << 20;
  size_t bytes_of_all = 48 << 20;
  // A process whose job has taken this long is stuck on a slow binary.
  Nanoseconds patience = 500 * kMillisecond;
};

// Runs StackJobs on workers. Each process has a line of its own, whose jobs run in order, so a
// process that waits for a slow binary delays no other. The replay thread owns the queue.
class WalkQueue {
 public:
  // The jobs of one process.
  class Line {
   public:
    explicit Line(const BinaryCatalog& binaries) : checker_(binaries) {}

   private:
    friend class WalkQueue;
    struct Entry {
      std::unique_ptr<StackJob> job;
      size_t bytes = 0;
    };

    StackChecker checker_;      // For the worker that runs the line.
    std::vector<Entry> added_;  // By the replay thread, since the last Dispatch.
    // These need the queue's lock.
    std::deque<Entry> waiting_;
    size_t bytes_ = 0;  // Of the jobs that were dispatched and are not done.
    bool has_worker_ = false;
    Nanoseconds last_progress_ = 0;
  };

  // `finish` is given each job that is done, on the replay thread, in the order of its line.
  WalkQueue(size_t most_workers, WalkLimits limits, std::function<void(StackJob&)> finish)
      : limits_(limits), finish_(std::move(finish)), workers_(most_workers) {}

  // Waits while the line is over its limit and its jobs are getting done. Returns false if the line
  // is stuck, since waiting for it would stop the whole recording.
  bool MakeRoom(Line& line);
  // `bytes` is the memory that the job holds.
  void Add(const std::shared_ptr<Line>& line, std::unique_ptr<StackJob> job, size_t bytes);
  // Starts the jobs that were added, and finishes those that are done.
  void Advance();
  // The same, until there are none.
  void Settle();
  // Returns false if some are still not done after that long.
  bool SettleWithin(Nanoseconds patience);
  // Waits for the jobs that are running. No other will be done.
  void Stop() { workers_.Stop(); }

 private:
  void Dispatch();
  void FinishDone();
  void RunLine(const std::shared_ptr<Line>& line);

  const WalkLimits limits_;
  std::function<void(StackJob&)> finish_;
  std::vector<std::shared_ptr<Line>> lines_with_added_;
  size_t added_jobs_ = 0;
  size_t added_bytes_ = 0;
  size_t unfinished_bytes_ = 0;

  std::mutex mutex_;
  std::condition_variable line_advanced_;
  std::vector<Line::Entry> done_;
  Workers workers_;
};

}  // namespace cairn
