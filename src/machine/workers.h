#pragma once

#include <absl/functional/any_invocable.h>

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "base/clock.h"

namespace cairn {

// Threads that run jobs, starting them in the order in which they were posted. A thread starts when
// a job finds none free, and ends when it has had nothing to do for a while. Any thread may post.
//
// The recorder's threads use the standard library's locks. ThreadSanitizer cannot see into a
// distribution's build of Abseil's, and would report a race on all that they guard.
class Workers {
 public:
  using Job = absl::AnyInvocable<void()>;

  // What the kernel calls these threads.
  static constexpr const char* kThreadName = "cairn-worker";

  // While one of these exists, the calling worker does not count as running, so that the jobs
  // behind it get another thread. On other threads it does nothing.
  class Waiting {
   public:
    Waiting();
    Waiting(const Waiting&) = delete;
    ~Waiting();
  };

  // At most so many jobs run at once. With none, each job runs inside Post.
  explicit Workers(size_t most_running) : most_running_(most_running) {}
  ~Workers() { Stop(); }

  void Post(Job job);
  // Waits for the jobs that have begun. No other will run.
  void Stop();
  bool runs_inline() const { return most_running_ == 0; }
  size_t threads() const;
  // If a job has thrown, these throw the same, and no later job runs.
  size_t CountUnfinished() const;
  void AwaitFewerThan(size_t unfinished) const;
  void AwaitAll() const { AwaitFewerThan(1); }
  // Returns false if some are still unfinished after that long.
  bool AwaitAllWithin(Nanoseconds patience) const;

 private:
  using Threads = std::list<std::thread>;

  bool CanRunJob() const { return !jobs_.empty() && running_ < most_running_; }
  void FindThreadForJob();
  void Work(Threads::iterator self);

  const size_t most_running_;
  mutable std::mutex mutex_;
  std::condition_variable job_can_run_;
  mutable std::condition_variable job_ended_;
  std::deque<Job> jobs_;
  Threads threads_;
  Threads ended_;  // The last thread to end, for the next one to join.
  size_t running_ = 0;
  size_t waiting_ = 0;
  size_t unfinished_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
};

}  // namespace cairn
