#include "ingest/heap_events.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "profile/heap.h"
#include "profile/reader.h"
#include "profile/scan.h"
#include "profile/writer.h"
#include "support/property.h"

namespace cairn {
namespace {

struct Trace {
  ProfileBuilder builder;
  HeapEvents events{builder};
  HeapEvents::Heap heap{1, events.NameOf("h")};
  ThreadId thread = builder.AddThread({1, builder.AddProcess({1, "p"}), "t"});

  HeapEvents::Call At(Nanoseconds time) const { return {time, thread}; }
};

// Bytes, release time and count.
using Row = std::array<int64_t, 3>;

std::vector<Row> RowsOf(const Profile& profile) {
  const EventTable table = Gather(*profile.FindEvents(kHeapEvent));
  std::vector<Row> rows(table.size());
  for (size_t row = 0; row < table.size(); ++row) {
    rows[row] = {(*table.FindValues(kBytesField))[row], (*table.FindValues(kReleasedField))[row],
                 (*table.FindValues(kCountField))[row]};
  }
  return rows;
}

TEST(HeapEvents, JoinsReleasesToAllocations) {
  Trace trace;
  trace.builder.AddLoss({trace.builder.AddKind({"Later"}), 0, 7});
  trace.events.Allocate(trace.heap, 0x10, 5, trace.At(10));
  trace.events.Restore(trace.heap, trace.events.WithdrawBlock(trace.heap, 0x10));
  EXPECT_FALSE(trace.events.Release(trace.heap, 0x99, trace.At(15)));
  EXPECT_TRUE(trace.events.Release(trace.heap, 0x10, trace.At(20)));
  trace.events.Map(trace.heap, 1000, 100, trace.At(30));
  trace.events.Unmap(trace.heap, 1020, 30, trace.At(40));
  const Profile profile = std::move(trace.builder).Finish();
  EXPECT_THAT(RowsOf(profile),
              testing::ElementsAre(Row{5, 20, 1}, Row{70, kNeverReleased, 1}, Row{30, 40, 0}));
  ASSERT_EQ(profile.events.size(), 2);
  EXPECT_EQ(profile.LostOf(1), 7);
}

TEST(HeapEvents, RegionsAgreeWithAModelOfEachByte) {
  using Step = std::tuple<bool, uint8_t, uint8_t>;
  test::ExpectProperty([](const std::vector<Step>& steps) {
    Trace trace;
    std::vector<uint8_t> file;
    ProfileWriter writer([&](Bytes bytes) { file.insert(file.end(), bytes.begin(), bytes.end()); });
    std::vector<bool> mapped(512);
    for (const auto& [map, start, size] : steps) {
      std::fill_n(mapped.begin() + start, size, map);
      (trace.events.*(map ? &HeapEvents::Map : &HeapEvents::Unmap))(trace.heap, start, size,
                                                                    trace.At(0));
      if (start % 8 == 0) writer.Write(trace.builder.TakePart());
    }
    writer.Write(trace.builder.TakePart());
    writer.Finish();
    int64_t outstanding = 0;
    uint64_t allocations = 0;
    for (const auto& [bytes, released, count] : RowsOf(ReadCairnFile(file))) {
      outstanding += released == kNeverReleased ? bytes : 0;
      allocations += count;
    }
    RC_ASSERT(outstanding == std::count(mapped.begin(), mapped.end(), true));
    RC_ASSERT(allocations == trace.events.allocations());
  });
}

TEST(HeapEvents, RefusesAReleaseOfNothing) {
  Trace trace;
  trace.events.Release({{.row = 3}}, trace.At(1));
  EXPECT_THROW(std::move(trace.builder).Finish(), Error);
}

}  // namespace
}  // namespace cairn
