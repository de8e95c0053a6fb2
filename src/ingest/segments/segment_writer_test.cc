#include "ingest/segments/segment_writer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>

#include "ingest/heap_events.h"
#include "ingest/wait_joiner.h"
#include "profile/heap.h"
#include "profile/reader.h"
#include "profile/waits.h"
#include "support/replay.h"

namespace cairn {
namespace {

class Sealing : public test::Replaying {
 protected:
  using Names = std::vector<std::string>;

  explicit Sealing(Nanoseconds patience = 60 * kSecond)
      : Replaying(2), writer_(ingest_, {.stacks = 1, .patience = patience}, [this](Bytes more) {
          bytes_.insert(bytes_.end(), more.begin(), more.end());
        }) {
    Announce(process_);
  }

  // The segment must have gained a stack.
  void Seal() {
    ingest_.AwaitStacks();
    while (builder_.segment() + 1 == starts_.size()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      ingest_.Advance(now_);
      writer_.SealIfFull();
    }
    writer_.AwaitWritten();
    starts_.push_back(bytes_.size());
  }
  Profile Finish() {
    writer_.Finish();
    starts_.push_back(bytes_.size());
    return ReadCairnFile(bytes_);
  }
  Profile Alone(size_t segment) const {
    return ReadCairnFile(Bytes(bytes_).first(starts_[segment + 1]).subspan(starts_[segment]));
  }
  // Of the only event of that kind: its own stack, and the one in the field.
  static Names StacksOf(const Profile& profile, std::string_view kind, std::string_view field) {
    const EventSet& events = *profile.FindEvents(kind);
    Names stacks;
    OrderedScan(events, {Columns::All()}).ForEachRow([&](const EventBlock& block, size_t row) {
      stacks.push_back(test::OwnCallsOf(profile, block.stacks[row]));
      stacks.push_back(test::OwnCallsOf(profile, block.values[*events.kind.FindField(field)][row]));
    });
    return stacks;
  }
  static std::string Calls(size_t stack) { return test::SavedProcess::kCalls.at(stack); }

  test::SavedProcess process_ = Start("program");
  std::vector<uint8_t> bytes_;
  std::vector<size_t> starts_ = {0};
  SegmentWriter writer_;
};

TEST_F(Sealing, WaitsForTheTablesToFill) {
  for (int batch = 0; batch < 10; ++batch) {
    AddSample(TaskOf(process_), StackEnd::kNoUserStack);
    ingest_.Advance(now_);
    writer_.SealIfFull();
  }
  EXPECT_EQ(builder_.segment(), 0);
}

TEST_F(Sealing, GivesEachSegmentItsOwnStacksNamesAndTasks) {
  for (size_t segment = 0; segment < 3; ++segment) {
    AddHandOver(process_, segment);
    AddHandOver(process_, 3);
    if (segment < 2) Seal();
  }
  const Profile whole = Finish();
  EXPECT_EQ(SamplesIn(whole), (Names{Calls(0), Calls(3), Calls(1), Calls(3), Calls(2), Calls(3)}));
  EXPECT_EQ(whole.processes.size(), 1);
  EXPECT_EQ(whole.threads.size(), 1);
  for (size_t segment = 0; segment < 3; ++segment) {
    const Profile alone = Alone(segment);
    EXPECT_EQ(SamplesIn(alone), (Names{Calls(segment), Calls(3)}));
    EXPECT_EQ(alone.processes.at(0).name, "saved");
  }
}

TEST_F(Sealing, AnOpenWaitKeepsItsStacks) {
  WaitJoiner waits(builder_);
  const ThreadKey thread = ingest_.ThreadOf(TaskOf(process_));
  waits.SwitchOut(thread, 10, {KeyOfHandOver(process_, 1)}, SwitchState::kBlocked);
  Seal();
  waits.Wake(thread, 20, {WakerKind::kThread, thread, KeyOfHandOver(process_, 3)});
  Seal();
  waits.SwitchIn(thread, 30);
  const Names meant = {Calls(1), Calls(3)};
  EXPECT_EQ(StacksOf(Finish(), waits::kEvent, waits::kWakerStackField), meant);
  EXPECT_EQ(StacksOf(Alone(2), waits::kEvent, waits::kWakerStackField), meant);
}

TEST_F(Sealing, ALiveAllocationMeetsItsRelease) {
  HeapEvents heap(builder_);
  const HeapEvents::Heap blocks{1, heap.NameOf("malloc")};
  const auto call_in = [&](size_t stack) {
    const StackKey key = KeyOfHandOver(process_, stack);
    ingest_.AwaitStacks();
    return HeapEvents::Call{Tick(), ingest_.ThreadOf(TaskOf(process_)).IdIn(builder_), key.id()};
  };
  heap.Allocate(blocks, 0x1000, 8, call_in(0));
  Seal();
  heap.Allocate(blocks, 0x2000, 8, call_in(1));
  Seal();
  heap.Release(blocks, 0x2000, call_in(2));
  heap.Release(blocks, 0x1000, call_in(3));
  EXPECT_EQ(StacksOf(Finish(), kHeapEvent, kReleaseStackField),
            (Names{Calls(0), Calls(3), Calls(1), Calls(2)}));
}

TEST_F(Sealing, WhatAPerfMapGainsLaterNamesEarlierSegments) {
  const std::vector<uint8_t> code(kPageBytes);
  const ProcessAddress start(reinterpret_cast<uintptr_t>(code.data()));
  const uint64_t second = start.value + 64;
  const auto pid = static_cast<uint32_t>(getpid());
  const std::string map = fmt::format("/tmp/perf-{}.map", pid);
  ingest_.Add(MapRecord{Tick(), pid, {start, start + code.size()}, {}, "//anon"});
  AddSample({pid, pid}, CallChain{{&start.value, 1}});
  AddSample({pid, pid}, CallChain{{&second, 1}});
  Seal();
  std::ofstream(map) << fmt::format("{:x} 10 early\n", start.value);
  AddHandOver(process_, 0);
  Seal();
  std::ofstream(map, std::ios::app) << fmt::format("{:x} 10 late\n", second);
  const Profile profile = Finish();
  std::filesystem::remove(map);
  EXPECT_EQ(SamplesIn(profile), (Names{"! early", "! late", Calls(0)}));
  EXPECT_THAT(builder_.profile().warnings, testing::IsEmpty());
}

TEST_F(Sealing, AFileThatIsCutOffHasWhatWasFlushed) {
  AddHandOver(process_, 0);
  Seal();
  AddHandOver(process_, 0);
  ingest_.AwaitStacks();
  writer_.Flush();
  writer_.AwaitWritten();
  EXPECT_EQ(SamplesIn(ReadCairnFile(bytes_)), (Names{Calls(0), Calls(0)}));
}

class ImpatientSealing : public Sealing {
 protected:
  ImpatientSealing() : Sealing(kMillisecond) {}
};

TEST_F(ImpatientSealing, NamesThatAreSlowToComeFollowInTheNextSegment) {
  AddHandOver(process_, 0);
  ingest_.AwaitStacks();
  writer_.SealIfFull();
  while (ingest_.IsNaming()) ingest_.Advance(now_);
  AddHandOver(process_, 3);
  ingest_.AwaitStacks();
  std::unique_lock lock = LockProgram(process_);
  Seal();
  lock.unlock();
  EXPECT_EQ(SamplesIn(Finish()), (Names{Calls(0), Calls(3)}));
  EXPECT_EQ(SamplesIn(Alone(0)).at(0), Calls(0));
  EXPECT_THAT(SamplesIn(Alone(0)).at(1), testing::HasSubstr("?"));
}

}  // namespace
}  // namespace cairn
