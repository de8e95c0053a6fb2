#include "capture/replay_thread.h"

#include <gmock/gmock.h>

#include <numeric>

#include "base/error.h"

namespace cairn {
namespace {

// Each record is its time, and some padding.
class CountingSource : public RecordSource {
 public:
  void Drain(RecordQueue& queue) override {
    static constexpr std::array<uint8_t, 1000> kPadding{};
    for (int record = 0; record < 50; ++record) {
      ++last;
      queue.Push(*this, last,
                 {Bytes(reinterpret_cast<const uint8_t*>(&last), sizeof last), kPadding});
    }
  }
  void Deliver(Bytes record) override {
    delivered.push_back(ByteReader(record, "a time").Read<Nanoseconds>());
  }

  Nanoseconds last = 0;
  std::vector<Nanoseconds> delivered;
};

// Batches end in the middle of the queue's chunks, which the draining thread goes on filling.
TEST(ReplayThread, DeliversInOrderWhileTheDrainingGoesOn) {
  CountingSource source;
  RecordQueue queue;
  ReplayThread replay(/*has_own_thread=*/true, [](const RecordBatch& batch) { batch.Deliver(); });
  for (int round = 0; round < 500; ++round) {
    source.Drain(queue);
    replay.Post(queue.TakeUpTo(source.last - round % 40));
  }
  replay.Post(queue.TakeUpTo(kEndOfTime));
  replay.AwaitIdle();
  std::vector<Nanoseconds> meant(source.last);
  std::iota(meant.begin(), meant.end(), 1);
  EXPECT_TRUE(source.delivered == meant);
}

TEST(ReplayThread, AFailureReachesTheDrainingThread) {
  ReplayThread replay(/*has_own_thread=*/true, [](const RecordBatch&) { Fail("no space"); });
  replay.Post([] { Fail("no space"); });
  EXPECT_THROW(replay.AwaitIdle(), Error);
  EXPECT_THROW(replay.Post(RecordBatch()), Error);
}

}  // namespace
}  // namespace cairn
