#include "capture/replay_thread.h"

namespace cairn {

void ReplayThread::Post(RecordBatch batch) {
  constexpr size_t kMostWaitingBytes = 16 << 20;
  waiting_bytes_ += batch.bytes();
  worker_.Post([this, posted = std::move(batch)] {
    replay_(posted);
    waiting_bytes_ -= posted.bytes();
  });
  for (size_t jobs = 0;
       (jobs = worker_.CountUnfinished()) > 1 && waiting_bytes_ > kMostWaitingBytes;) {
    worker_.AwaitFewerThan(jobs);
  }
}

}  // namespace cairn
