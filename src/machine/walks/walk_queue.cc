#include "machine/walks/walk_queue.h"

namespace cairn {
namespace {

// Waking a worker costs more than most jobs do, so they are handed out several at a time.
constexpr size_t kJobsInTurn = 64;
constexpr size_t kBytesInTurn = 512 << 10;

}  // namespace

bool WalkQueue::MakeRoom(Line& line) {
  while (unfinished_bytes_ > std::min(limits_.bytes_of_process, limits_.bytes_of_all)) {
    Advance();
    std::unique_lock lock(mutex_);
    const bool is_over =
        line.bytes_ > limits_.bytes_of_process || unfinished_bytes_ > limits_.bytes_of_all;
    if (!is_over || line.bytes_ == 0) break;
    const Nanoseconds waited = Now() - line.last_progress_;
    if (waited >= limits_.patience) return false;
    if (done_.empty())
      line_advanced_.wait_for(lock, std::chrono::nanoseconds(limits_.patience - waited));
  }
  return true;
}

void WalkQueue::Add(const std::shared_ptr<Line>& line, std::unique_ptr<StackJob> job,
                    size_t bytes) {
  if (line->added_.empty()) lines_with_added_.push_back(line);
  line->added_.push_back({std::move(job), bytes});
  unfinished_bytes_ += bytes;
  added_bytes_ += bytes;
  if (++added_jobs_ >= kJobsInTurn || added_bytes_ >= kBytesInTurn) Advance();
}

void WalkQueue::Dispatch() {
  added_jobs_ = added_bytes_ = 0;
  for (const std::shared_ptr<Line>& line : std::exchange(lines_with_added_, {})) {
    std::unique_lock lock(mutex_);
    for (Line::Entry& entry : line->added_) {
      line->bytes_ += entry.bytes;
      line->waiting_.push_back(std::move(entry));
    }
    line->added_.clear();
    if (std::exchange(line->has_worker_, true)) continue;
    line->last_progress_ = Now();
    lock.unlock();
    workers_.Post([this, line] { RunLine(line); });
  }
}

void WalkQueue::RunLine(const std::shared_ptr<Line>& line) {
  std::unique_lock lock(mutex_);
  for (size_t turn = 0; turn < kJobsInTurn && !line->waiting_.empty(); ++turn) {
    // The job stays in the line while it runs, so that it is destroyed by its owner's thread even
    // if it throws.
    StackJob& job = *line->waiting_.front().job;
    lock.unlock();
    line->checker_.Run(job);
    lock.lock();
    line->bytes_ -= line->waiting_.front().bytes;
    line->last_progress_ = Now();
    done_.push_back(std::move(line->waiting_.front()));
    line->waiting_.pop_front();
  }
  const bool has_more = line->has_worker_ = !line->waiting_.empty();
  lock.unlock();
  line_advanced_.notify_one();
  if (has_more) workers_.Post([this, line] { RunLine(line); });
}

void WalkQueue::FinishDone() {
  std::unique_lock lock(mutex_);
  const std::vector<Line::Entry> done = std::exchange(done_, {});
  lock.unlock();
  for (const Line::Entry& entry : done) {
    unfinished_bytes_ -= entry.bytes;
    finish_(*entry.job);
  }
}

void WalkQueue::Advance() {
  Dispatch();
  if (workers_.CountUnfinished() > 0 || unfinished_bytes_ > 0) FinishDone();
}

void WalkQueue::Settle() {
  Dispatch();
  workers_.AwaitAll();
  FinishDone();
}

bool WalkQueue::SettleWithin(Nanoseconds patience) {
  Dispatch();
  const bool is_settled = workers_.AwaitAllWithin(patience);
  FinishDone();
  return is_settled;
}

}  // namespace cairn
