#include <fmt/format.h>
#include <gmock/gmock.h>

#include "analysis/time/event_tracks.h"
#include "analysis/time/histogram.h"
#include "analysis/time/stack_chart.h"
#include "analysis/time/task_tracks.h"
#include "support/made_profile.h"

namespace cairn {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

auto Near(const std::vector<double>& values) { return Pointwise(DoubleNear(1e-9), values); }

TEST(HistogramTest, GivesEachBinItsMeanLevel) {
  Histogram histogram(100, 500, 4);
  histogram.AddLevel(0, 350, 2);
  histogram.AddLevel(410, 420, 10);
  histogram.AddLevel(500, 900, 7);
  EXPECT_THAT(histogram.Values(), Near({2, 2, 1, 1}));
}

TEST(TaskTracksTest, CountUnlistedThreadsInTheirProcess) {
  test::MadeProfile made;
  made.On(1, kMillisecond).Add(10, "main");
  made.On(2, kMillisecond).Add(20, "main");
  const Profile profile = made.Finish();
  const TaskTracks tracks(profile, {.to = 20 * kMillisecond}, {.bins = 2, .max_threads = 1});
  ASSERT_EQ(tracks.processes.size(), 1U);
  const ProcessTrack& process = tracks.processes[0];
  EXPECT_THAT(process.bins, Near({2, 1}));
  EXPECT_EQ(process.unlisted_threads, 1U);
  ASSERT_EQ(process.threads.size(), 1U);
  EXPECT_EQ(profile.threads[process.threads[0].id].tid, 2U);
  EXPECT_THAT(process.threads[0].bins, Near({1, 1}));
}

TEST(TaskTracksTest, CountEventsThatHaveNoTimes) {
  test::MadeProfile made;
  made.On(1).Add(1, "main").On(1).Add(1, "other");
  const TaskTracks tracks(made.Finish(), {}, {});
  EXPECT_FALSE(tracks.is_cpu);
  ASSERT_EQ(tracks.processes.size(), 1U);
  EXPECT_EQ(tracks.processes[0].weight, 2U);
}

TEST(EventTracksTest, ShowLossesAndMemoryFromBeforeTheRange) {
  ProfileBuilder builder;
  const ThreadId thread = builder.AddThread({1, builder.AddProcess({1, "app"}), "app"});
  const KindId kind = builder.AddKind({"Heap",
                                       {{std::string(kBytesField), FieldType::kBytes},
                                        {std::string(kReleasedField), FieldType::kDuration}}});
  for (const auto& [time, bytes, released] :
       {std::array<int64_t, 3>{0, 100, 20}, {20, 7, INT64_MAX}, {30, 1, 31}}) {
    const std::array values = {bytes, released};
    builder.AddEvent(kind, {static_cast<Nanoseconds>(time), thread, 0, kNoCpu, values});
  }
  builder.AddLoss({kind, 25, 3});
  const std::vector<EventTrack> tracks = EventTracks(std::move(builder).Finish(), {.from = 10}, 2);
  ASSERT_EQ(tracks.size(), 2U);
  EXPECT_THAT(tracks[0].bins, Near({0, 3}));
  EXPECT_THAT(tracks[1].bins, Near({100, 7}));
}

TEST(StackChartTest, MergesNeighboursAndLeavesIdleTimeEmpty) {
  test::MadeProfile made;
  made.On(1).Add(10, "main;read").Add(9, "main;write");
  made.On(1, 30 * kMillisecond).Add(10, "main;write");
  const Profile profile = made.Finish();
  CallPaths paths(profile);
  const StackChart chart(View(profile, {}), paths, 0, 40 * kMillisecond, 4, std::nullopt);
  std::vector<std::string> boxes;
  for (const auto& [depth, first, end, symbol] : chart.boxes) {
    boxes.push_back(fmt::format("{} {} {}-{}", depth, paths.symbols()[symbol].name, first, end));
  }
  EXPECT_THAT(boxes,
              ElementsAre("0 main 0-2", "1 read 0-1", "1 write 1-2", "0 main 3-4", "1 write 3-4"));
}

TEST(StackChartTest, BridgesAShortPause) {
  test::MadeProfile made;
  made.On(1).Add(50, "main;read");
  made.On(1, 53 * kMillisecond).Add(47, "main;write");
  const Profile profile = made.Finish();
  CallPaths paths(profile);
  const StackChart chart(View(profile, {}), paths, 0, 100 * kMillisecond, 100, std::nullopt);
  ASSERT_EQ(chart.boxes.size(), 3U);
  EXPECT_EQ(chart.boxes[0].end - chart.boxes[0].first, 100U);
  EXPECT_LT(chart.boxes[1].end, chart.boxes[2].first);
}

}  // namespace
}  // namespace cairn
