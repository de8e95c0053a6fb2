#include "capture/record_queue.h"

#include <gmock/gmock.h>

#include <deque>
#include <random>

namespace cairn {
namespace {

// Each record is its time, repeated.
struct TimeRing {
  std::deque<std::vector<Nanoseconds>> records;

  void Drain(absl::FunctionRef<bool(Bytes)> visit) {
    for (bool go_on = true; go_on && !records.empty(); records.pop_front()) {
      go_on = visit({reinterpret_cast<const uint8_t*>(records.front().data()),
                     records.front().size() * sizeof(Nanoseconds)});
    }
  }
};

class TimeSource : public RecordSource {
 public:
  static constexpr size_t kQuota = 200;

  void Drain(RecordQueue& queue) override {
    for (TimeRing& ring : rings) {
      queue.DrainRing(ring, kQuota, [&](Bytes record) {
        queue.Push(*this, ByteReader(record, "a time").Read<Nanoseconds>(), {record});
        ++taken;
      });
    }
  }
  void Deliver(Bytes record) override {
    ByteReader in(record, "a time");
    delivered.push_back(in.Read<Nanoseconds>());
    while (!in.done()) ASSERT_EQ(in.Read<Nanoseconds>(), delivered.back());
  }

  std::array<TimeRing, 3> rings;
  size_t taken = 0;
  std::vector<Nanoseconds> delivered;
};

TEST(RecordQueue, KeepsOrderAndQuotasWhileRingsLag) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    TimeSource source;
    RecordQueue queue;
    std::vector<Nanoseconds> written;
    for (int round = 0; round < 30; ++round) {
      const Nanoseconds now = written.size();
      for (size_t count = random() % 40; count > 0; --count) {
        written.push_back(written.size() + 1);
        source.rings.at(random() % 7 % 3).records.emplace_back(1 + random() % 9, written.back());
      }
      source.Drain(queue);
      queue.TakeUpTo(now).Deliver();
      ASSERT_LE(source.taken - source.delivered.size(),
                source.rings.size() * TimeSource::kQuota / sizeof(Nanoseconds));
    }
    for (bool has_more = true; has_more;) {
      source.Drain(queue);
      const RecordBatch batch = queue.TakeUpTo(kEndOfTime);
      batch.Deliver();
      has_more = batch.is_cut_short();
    }
    ASSERT_EQ(source.delivered, written) << "seed " << seed;
  }
}

}  // namespace
}  // namespace cairn
