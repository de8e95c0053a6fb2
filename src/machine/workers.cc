#include "machine/workers.h"

#include <pthread.h>

#include <utility>

#include "base/error.h"

namespace cairn {
namespace {

constexpr std::chrono::seconds kLongestIdle(5);
constexpr size_t kMostThreads = 256;

thread_local Workers* own_workers = nullptr;

}  // namespace

Workers::Waiting::Waiting() {
  // A lone worker is relied on to run its jobs one after another.
  if (own_workers == nullptr || own_workers->most_running_ == 1) return;
  const std::lock_guard lock(own_workers->mutex_);
  --own_workers->running_;
  ++own_workers->waiting_;
  own_workers->FindThreadForJob();
}

Workers::Waiting::~Waiting() {
  if (own_workers == nullptr || own_workers->most_running_ == 1) return;
  const std::lock_guard lock(own_workers->mutex_);
  ++own_workers->running_;
  --own_workers->waiting_;
}

void Workers::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  job_can_run_.notify_all();
  for (Threads* threads : {&threads_, &ended_}) {
    for (std::thread& thread : *threads) {
      if (thread.joinable()) thread.join();
    }
  }
}

void Workers::Post(Job job) {
  if (runs_inline()) return job();
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  ++unfinished_;
  FindThreadForJob();
}

void Workers::FindThreadForJob() {
  if (!CanRunJob() || stopping_) return;
  job_can_run_.notify_one();
  const size_t free_threads = threads_.size() - running_ - waiting_;
  if (free_threads >= std::min(jobs_.size(), most_running_ - running_) ||
      threads_.size() == kMostThreads) {
    return;
  }
  const auto self = threads_.emplace(threads_.end());
  try {
    *self = std::thread([this, self] { Work(self); });
  } catch (const std::system_error& error) {
    threads_.erase(self);
    if (threads_.empty()) Fail("cannot start a thread: {}; see ulimit -u and -v", error.what());
  }
}

void Workers::Work(Threads::iterator self) {
  own_workers = this;
  pthread_setname_np(pthread_self(), kThreadName);
  std::unique_lock lock(mutex_);
  while (job_can_run_.wait_for(lock, kLongestIdle, [&] { return stopping_ || CanRunJob(); }) &&
         !stopping_) {
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    ++running_;
    const bool has_failed = failure_ != nullptr;
    lock.unlock();
    std::exception_ptr failure;
    try {
      if (!has_failed) job();
    } catch (...) {
      failure = std::current_exception();
    }
    job = nullptr;
    lock.lock();
    if (!failure_) failure_ = failure;
    failure = nullptr;
    --running_;
    --unfinished_;
    job_ended_.notify_all();
  }
  if (stopping_) return;
  Threads earlier = std::exchange(ended_, {});
  ended_.splice(ended_.end(), threads_, self);
  lock.unlock();
  for (std::thread& thread : earlier) thread.join();
}

size_t Workers::threads() const {
  const std::lock_guard lock(mutex_);
  return threads_.size();
}

size_t Workers::CountUnfinished() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return unfinished_;
}

void Workers::AwaitFewerThan(size_t unfinished) const {
  std::unique_lock lock(mutex_);
  job_ended_.wait(lock, [&] { return unfinished_ < unfinished || stopping_; });
  if (failure_) std::rethrow_exception(failure_);
}

bool Workers::AwaitAllWithin(Nanoseconds patience) const {
  std::unique_lock lock(mutex_);
  job_ended_.wait_for(lock, std::chrono::nanoseconds(patience),
                      [&] { return unfinished_ == 0 || stopping_; });
  if (failure_) std::rethrow_exception(failure_);
  return unfinished_ == 0;
}

}  // namespace cairn
