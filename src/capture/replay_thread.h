#pragma once

#include <atomic>

#include "capture/record_queue.h"
#include "machine/workers.h"

namespace cairn {

// Replays batches of records, and runs other jobs between them, in the order in which they were
// posted. The draining thread owns it. If a job throws, a later call throws the same.
class ReplayThread {
 public:
  // Without a thread of its own, it runs each job inside Post.
  ReplayThread(bool has_own_thread, std::function<void(const RecordBatch&)> replay)
      : replay_(std::move(replay)), worker_(has_own_thread ? 1 : 0) {}

  // Waits while too much has yet to be replayed. The rings then fill up, and the kernel counts
  // what it has to drop.
  void Post(RecordBatch batch);
  void Post(Workers::Job job) { worker_.Post(std::move(job)); }
  // From then until the next Post, the caller may use all that the replay thread owns.
  void AwaitIdle() const { worker_.AwaitAll(); }

 private:
  std::function<void(const RecordBatch&)> replay_;
  std::atomic<size_t> waiting_bytes_ = 0;
  Workers worker_;
};

}  // namespace cairn
