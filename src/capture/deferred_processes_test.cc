#include "capture/deferred_processes.h"

#include <map>
#include <set>

#include "support/property.h"

namespace cairn {
namespace {

using enum RecordSubject::Role;

// A process's state is the list of the changes that it and its ancestors have made.
class ModelProcesses : public RecordSource {
 public:
  struct Step {
    RecordSubject subject;
    uint32_t number = 0;
  };

  void Drain(RecordQueue& /*queue*/) override {}
  RecordSubject SubjectOf(Bytes record) const override {
    return ByteReader(record, "a step").Read<Step>().subject;
  }
  void Deliver(Bytes record) override {
    const auto [subject, number] = ByteReader(record, "a step").Read<Step>();
    ++delivered;
    if (subject.role == kBirth) states_[subject.pid] = std::vector(states_[subject.parent]);
    if (subject.role == kChange) states_[subject.pid].push_back(number);
    if (subject.role == kNeed) sampled.push_back(states_[subject.pid]);
  }

  std::vector<std::vector<uint32_t>> sampled;
  size_t delivered = 0;

 private:
  std::map<uint32_t, std::vector<uint32_t>> states_;
};

Bytes BytesOfStep(const ModelProcesses::Step& step) {
  return {reinterpret_cast<const uint8_t*>(&step), sizeof step};
}

TEST(DeferredProcesses, EachSampleFindsItsProcessAsItWouldHave) {
  test::ExpectProperty([] {
    ModelProcesses direct;
    ModelProcesses late;
    DeferredProcesses deferred;
    std::set<uint32_t> alive = {1};
    for (uint32_t number = 1; number < 200; ++number) {
      const uint32_t pid = *rc::gen::inRange(1U, 8U);
      RecordSubject subject{*rc::gen::element(kChange, kChange, kExit, kExit, kNeed), pid};
      if (!alive.contains(pid) && subject.role != kNeed) {
        subject = {kBirth, pid, *rc::gen::elementOf(alive)};
        alive.insert(pid);
      } else if (subject.role == kExit && pid != 1) {
        alive.erase(pid);
      }
      const ModelProcesses::Step step{subject, number};
      direct.Deliver(BytesOfStep(step));
      deferred.Pass(late, number, BytesOfStep(step));
      if (number % 20 == 0) deferred.EndBatch(number);
    }
    RC_ASSERT(late.sampled == direct.sampled);
  });
}

TEST(DeferredProcesses, OneThatEndsUnsampledIsNeverDelivered) {
  ModelProcesses processes;
  DeferredProcesses deferred;
  for (const RecordSubject subject :
       {RecordSubject{kBirth, 2, 1}, {kChange, 2}, {kBirth, 3, 1}, {kExit, 2}})
    deferred.Pass(processes, 1, BytesOfStep({subject}));
  deferred.EndBatch(1);
  EXPECT_EQ(processes.delivered, 1);
  deferred.EndBatch(10 * kSecond);
  deferred.Pass(processes, 10 * kSecond, BytesOfStep({}));
  EXPECT_EQ(processes.delivered, 2);
}

}  // namespace
}  // namespace cairn
