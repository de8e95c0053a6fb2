#include "ingest/ingest.h"

#include "support/replay.h"
#include "unwind/fast/native_fast_walker.h"

// Replays saved hand-overs through Ingest, and so through StackResolver, FrameTable, WalkQueue and
// StackChecker.
namespace cairn {
namespace {

using test::SavedProcess;
using testing::ElementsAre;
constexpr auto& kSavedCalls = SavedProcess::kCalls;

// The parameter is the number of workers.
class IngestWithWorkers : public test::Replaying, public testing::WithParamInterface<size_t> {
 protected:
  IngestWithWorkers() : Replaying(GetParam()) { Announce(process_); }

  std::vector<std::string> Finish() {
    ingest_.Finish();
    profile_ = std::move(builder_).Finish();
    return SamplesIn(profile_);
  }
  static std::vector<uint64_t> Packed(std::span<const uint64_t> pcs) {
    std::vector<uint64_t> frames;
    for (const uint64_t pc : pcs)
      frames.push_back(PackFrame({ProcessAddress(pc), !frames.empty(), FrameSource::kCfi}));
    return frames;
  }

  SavedProcess process_ = Start("program");
  Profile profile_;
};

INSTANTIATE_TEST_SUITE_P(Counts, IngestWithWorkers, testing::Values(0, 3));

TEST_P(IngestWithWorkers, WalksAndNamesHandOvers) {
  std::vector<std::string> meant;
  for (size_t sample = 0; sample < 200; ++sample) {
    const size_t stack = sample * sample % 7 % kSavedCalls.size();
    AddHandOver(process_, stack);
    meant.emplace_back(kSavedCalls.at(stack));
  }
  EXPECT_EQ(Finish(), meant);
}

class TaughtWalker : public IngestWithWorkers {
 protected:
  static constexpr uint32_t kGeneration = 5;

  StackId Resolved(const SavedProcess& process, decltype(StackRecord::user) user) {
    const StackKey key = ingest_.StackOf({Tick(), TaskOf(process), std::move(user)});
    ingest_.AwaitStacks();
    return key.id();
  }
  StackId HandedOver(const SavedProcess& process, const test::SavedStack& stack) {
    const StackCopy copy = stack.Memory();
    return Resolved(process, HandOver{stack.registers, &copy, {&tables_.get(), kGeneration}});
  }
  // Empty if the fast walker does not reach a root.
  std::vector<uint64_t> FastFrames(const test::SavedStack& stack) {
    const std::optional<Walk> walk =
        walker_.WalkStack(stack.registers, stack.Memory(), kGeneration, kDefaultMaxDepth);
    std::vector<uint64_t> frames;
    if (walk) std::ranges::transform(walk->frames, std::back_inserter(frames), PackFrame);
    return frames;
  }
  void ExpectBothWalkersAgree(const SavedProcess& process) {
    for (const test::SavedStack& stack : process.stacks) {
      const StackId full = HandedOver(process, stack);
      const std::vector<uint64_t> frames = FastFrames(stack);
      EXPECT_EQ(frames.size(), stack.true_pcs.size());
      EXPECT_EQ(Resolved(process, FastWalk{frames}), full);
      EXPECT_EQ(builder_.profile().StackEnds()[full], StackEnd::kRoot);
    }
  }

  std::unique_ptr<cairn_fast_tables> memory_ = std::make_unique<cairn_fast_tables>();
  WalkerTables tables_{ingest_, *memory_};
  NativeFastWalker walker_{*memory_};
};

class TaughtFiber : public TaughtWalker {
 protected:
  TaughtFiber() { Announce(fiber_); }

  SavedProcess fiber_ = Start("fiber", {"-DIN_FIBER"});
};

INSTANTIATE_TEST_SUITE_P(Counts, TaughtWalker, testing::Values(0, 3));
INSTANTIATE_TEST_SUITE_P(Counts, TaughtFiber, testing::Values(0, 3));

TEST_P(TaughtWalker, FindsTheStackOfTheHandOver) { ExpectBothWalkersAgree(process_); }

TEST_P(TaughtFiber, EndsAtTheStartOfAFiber) { ExpectBothWalkersAgree(fiber_); }

TEST_P(TaughtFiber, TakesNoThreadJustBeforeAFibersStartForARoot) {
  test::SavedStack stack = fiber_.stacks[0];
  HandedOver(fiber_, stack);
  stack.registers.Set(HostArchitecture().pc, stack.true_pcs.back() - 1);
  EXPECT_THAT(FastFrames(stack), testing::IsEmpty());
}

TEST_P(TaughtFiber, TrustsNoGuessThatLeadsToAFibersStart) {
  HandedOver(fiber_, fiber_.stacks[0]);
  std::vector<uint64_t> frames = FastFrames(fiber_.stacks[0]);
  ASSERT_GT(frames.size(), 2);
  frames.erase(frames.end() - 2);
  frames.end()[-2] =
      PackFrame({UnpackFrame(frames.end()[-2]).pc, true, FrameSource::kFramePointer});
  const StackId stack = Resolved(fiber_, FastWalk{frames});
  EXPECT_EQ(builder_.profile().StackEnds()[stack], StackEnd::kBadReturnAddress);
}

TEST_P(IngestWithWorkers, DropsTheFramesOutsideAFalseCallEveryTime) {
  std::vector<uint64_t> pcs = process_.stacks[0].true_pcs;
  const std::vector<uint64_t> whole = Packed(pcs);
  pcs.erase(pcs.begin() + 2);  // Now main seems to call grow.
  const std::vector<uint64_t> skipping = Packed(pcs);
  for (const auto* frames : {&whole, &skipping, &skipping, &whole}) {
    AddSample(TaskOf(process_), FastWalk{*frames});
    ingest_.AwaitStacks();
  }
  EXPECT_THAT(Finish(), ElementsAre(kSavedCalls[0], "! grow save", "! grow save", kSavedCalls[0]));
}

TEST_P(IngestWithWorkers, AnOverloadStaysTheCauseIfOnlyItsLastAddressFollowsNoCall) {
  const auto end_with_false_caller = [&](size_t callee) {
    std::vector<uint64_t> pcs = process_.stacks[0].true_pcs;
    pcs.resize(4);
    ++pcs[callee + 1];
    const StackId stack =
        ingest_.StackNow({Tick(), TaskOf(process_), FastWalk{Packed(pcs), StackEnd::kOverload}});
    EXPECT_EQ(builder_.profile().FramesOf(stack).size(), callee + 1);
    return builder_.profile().StackEnds()[stack];
  };
  EXPECT_EQ(end_with_false_caller(2), StackEnd::kOverload);
  EXPECT_EQ(end_with_false_caller(1), StackEnd::kBadReturnAddress);
}

TEST_P(IngestWithWorkers, AFalseCallInsideKnownFramesIsNoOverload) {
  std::vector<uint64_t> pcs = process_.stacks[0].true_pcs;
  pcs.resize(4);
  AddSample(TaskOf(process_), FastWalk{Packed(pcs), StackEnd::kOverload});
  ingest_.AwaitStacks();
  pcs.erase(pcs.begin() + 1);  // Now descend seems to call save.
  const std::vector<uint64_t> frames = Packed(pcs);
  const StackKey key =
      ingest_.StackOf({Tick(), TaskOf(process_), FastWalk{frames, StackEnd::kOverload}});
  ingest_.AwaitStacks();
  EXPECT_EQ(builder_.profile().StackEnds()[key.id()], StackEnd::kBadReturnAddress);
}

TEST_P(IngestWithWorkers, AFastWalkByTablesOlderThanItsMappingsIsMarked) {
  const auto memory = std::make_unique<cairn_fast_tables>();
  WalkerTables tables(ingest_, *memory);
  const std::vector<uint64_t> frames = Packed(process_.stacks[0].true_pcs);
  for (const Nanoseconds start : {Tick(), Nanoseconds{1}})
    AddSample(TaskOf(process_), FastWalk{frames, StackEnd::kRoot, {&tables.get(), 5, start}});
  EXPECT_THAT(Finish(), ElementsAre(kSavedCalls[0], "! save"));
}

TEST_P(IngestWithWorkers, AChainIsWholeOnlyIfItEndsAtARoot) {
  const std::span<const uint64_t> pcs = process_.stacks[0].true_pcs;
  for (const size_t depth : {pcs.size(), size_t{3}, pcs.size(), size_t{3}}) {
    AddSample(TaskOf(process_), CallChain{pcs.first(depth)});
    ingest_.AwaitStacks();
  }
  EXPECT_THAT(Finish(), ElementsAre(kSavedCalls[0], "! descend grow save", kSavedCalls[0],
                                    "! descend grow save"));
}

TEST_P(IngestWithWorkers, AChildKeepsTheMappingsThatItsParentLosesAtExec) {
  const TaskId child{process_.pid + 1, process_.pid + 1};
  const StackCopy copy = process_.stacks[1].Memory();
  const HandOver hand_over{process_.stacks[1].registers, &copy};
  AddSample(TaskOf(process_), hand_over);
  ingest_.Add(ForkRecord{Tick(), child, TaskOf(process_)});
  ingest_.Add(NameRecord{Tick(), TaskOf(process_), "next", true});
  AddSample(child, hand_over);
  AddSample(TaskOf(process_), hand_over);
  EXPECT_THAT(Finish(),
              ElementsAre(kSavedCalls[1], kSavedCalls[1], testing::StartsWith("! [unknown]")));
  EXPECT_EQ(profile_.processes.size(), 3);
}

TEST_P(IngestWithWorkers, NamesADeletedProgramBeforeLettingGoOfIt) {
  AddHandOver(process_, 0);
  ingest_.AwaitStacks();
  std::filesystem::remove(process_.path);
  Pass(60 * kSecond);
  EXPECT_TRUE(test::HoldsFile(process_.path));
  ingest_.Add(ExitRecord{Tick(), TaskOf(process_)});
  Pass(15 * kSecond);
  EXPECT_THAT(Finish(), ElementsAre(kSavedCalls[0]));
  EXPECT_FALSE(test::HoldsFile(process_.path));
}

TEST_P(IngestWithWorkers, LetsGoOfAProcessWhoseExitWasLost) {
  AddHandOver(process_, 0);
  ingest_.AwaitStacks();
  process_.End();
  Pass(18 * kSecond);
  EXPECT_THAT(Finish(), ElementsAre(kSavedCalls[0]));
  EXPECT_FALSE(test::HoldsFile(process_.path));
}

class SlowBinary : public test::Replaying {
 protected:
  SlowBinary() : Replaying(2, {.bytes_of_process = 64 << 10, .patience = 50 * kMillisecond}) {}
};

// More processes wait for it than there are workers, and all of them share libc with the other.
TEST_F(SlowBinary, HoldsUpNoOther) {
  const SavedProcess other = Start("other");
  const SavedProcess first = Start("slow");
  const SavedProcess second(first.path);
  const SavedProcess third(first.path);
  for (const SavedProcess* process : {&other, &first, &second, &third}) Announce(*process);
  std::unique_lock lock = LockProgram(first);
  const std::array stuck = {KeyOfHandOver(first, 3), KeyOfHandOver(second, 3),
                            KeyOfHandOver(third, 3)};
  const StackKey free = KeyOfHandOver(other, 3);
  while (!free.is_ready()) EXPECT_FALSE(ingest_.TryCompleteSegment(kMillisecond));
  EXPECT_TRUE(std::ranges::none_of(stuck, &StackKey::is_ready));
  lock.unlock();
  ingest_.Finish();
  for (const StackKey& key : {free, stuck[0], stuck[1], stuck[2]})
    EXPECT_EQ(test::OwnCallsOf(builder_.profile(), key.id()), kSavedCalls[3]);
}

TEST_F(SlowBinary, OverloadsItsOwnStacksRatherThanUseUpMemory) {
  constexpr size_t kSamples = 500;
  const SavedProcess slow = Start("slow");
  Announce(slow);
  std::unique_lock lock = LockProgram(slow);
  for (size_t sample = 0; sample < kSamples; ++sample) AddHandOver(slow, 0);
  lock.unlock();
  ingest_.Finish();
  const std::vector<std::string> samples = SamplesIn(std::move(builder_).Finish());
  ASSERT_EQ(samples.size(), kSamples);
  EXPECT_EQ(samples.front(), kSavedCalls[0]);
  EXPECT_EQ(samples.back(), "!");
  EXPECT_THAT(samples, testing::Each(testing::AnyOf(kSavedCalls[0], "!")));
}

// While its mappings are listed, the process maps generated code over all that it had.
class ReplacedWhileListed : public LiveProcesses {
 public:
  std::vector<ListedMapping> ListMappings(uint32_t pid) override {
    std::vector<ListedMapping> listed = LiveProcesses::ListMappings(pid);
    for (ListedMapping& mapping : listed)
      mapping.record = {.pid = pid, .range = mapping.record.range, .path = "//anon"};
    replaced_at = Now();
    return listed;
  }
  Nanoseconds replaced_at = 0;
};

class LookingForChanges : public test::Replaying {
 protected:
  explicit LookingForChanges(const std::shared_ptr<ReplacedWhileListed>& processes =
                                 std::make_shared<ReplacedWhileListed>())
      : Replaying(0, {}, processes), processes_(processes) {}
  std::shared_ptr<ReplacedWhileListed> processes_;
};

TEST_F(LookingForChanges, AListOfMappingsHoldsOnlyFromItsEnd) {
  const SavedProcess process = Start("program");
  Announce(process);
  ingest_.LookForUnseenChanges();
  AddHandOver(process, 0);
  ASSERT_NE(processes_->replaced_at, 0);
  const StackCopy copy = process.stacks[0].Memory();
  ingest_.AddEvent(
      samples_,
      {processes_->replaced_at - 1, TaskOf(process), HandOver{process.stacks[0].registers, &copy}},
      0, {});
  AddHandOver(process, 0);
  ingest_.Finish();
  EXPECT_THAT(SamplesIn(std::move(builder_).Finish()),
              ElementsAre(kSavedCalls[0], kSavedCalls[0], testing::StartsWith("!")));
}

}  // namespace
}  // namespace cairn
