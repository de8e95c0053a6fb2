#include "machine/workers.h"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>
#include <numeric>

#include "base/error.h"

namespace cairn {
namespace {

TEST(Workers, OneRunsJobsInOrder) {
  std::vector<int> meant(1000);
  std::iota(meant.begin(), meant.end(), 0);
  std::vector<int> done;
  Workers workers(1);
  for (const int job : meant) workers.Post([&done, job] { done.push_back(job); });
  workers.AwaitAll();
  EXPECT_EQ(done, meant);
  EXPECT_EQ(workers.threads(), 1);
}

TEST(Workers, NoneRunsEachJobAtOnce) {
  Workers workers(0);
  std::thread::id ran_on;
  workers.Post([&] { ran_on = std::this_thread::get_id(); });
  EXPECT_EQ(ran_on, std::this_thread::get_id());
}

TEST(Workers, ThreadsFollowTheLoadUpToTheLimit) {
  std::latch started(3);
  std::latch go_on(1);
  std::atomic<int> late = 0;
  Workers workers(3);
  EXPECT_EQ(workers.threads(), 0);
  for (int job = 0; job < 3; ++job) {
    workers.Post([&] {
      started.count_down();
      go_on.wait();
    });
  }
  started.wait();
  workers.Post([&] { ++late; });
  EXPECT_FALSE(workers.AwaitAllWithin(kMillisecond));
  EXPECT_EQ(workers.threads(), 3);
  EXPECT_EQ(late, 0);
  go_on.count_down();
  workers.AwaitAll();
  EXPECT_EQ(late, 1);
}

// Without another thread for the last job, this would never end.
TEST(Workers, JobsThatWaitLetOthersRun) {
  std::latch go_on(1);
  std::atomic<int> done = 0;
  Workers workers(2);
  for (int job = 0; job < 5; ++job) {
    workers.Post([&] {
      const Workers::Waiting waiting;
      go_on.wait();
      ++done;
    });
  }
  workers.Post([&] { go_on.count_down(); });
  workers.AwaitAll();
  EXPECT_EQ(done, 5);
}

TEST(Workers, AFailureReachesTheOwnerAndStopsLaterJobs) {
  bool later_ran = false;
  Workers workers(1);
  workers.Post([] { Fail("the disk is full"); });
  workers.Post([&] { later_ran = true; });
  EXPECT_THAT([&] { workers.AwaitAll(); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("the disk is full")));
  EXPECT_THROW(workers.CountUnfinished(), Error);
  EXPECT_FALSE(later_ran);
}

}  // namespace
}  // namespace cairn
