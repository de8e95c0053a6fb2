#include "unwind/fast/fast_tables.h"

#include "support/saved_stacks.h"
#include "unwind/fast/native_fast_walker.h"

// Replays saved hand-overs through both walkers, and holds them to glibc's backtrace.
namespace cairn {
namespace {

using test::PcsOf;
using test::SavedStack;

class SavedCode : public CodeMap {
 public:
  explicit SavedCode(const test::SavedProcess& process) {
    for (const MapRecord& map : process.mappings) {
      if (map.inode == 0) continue;
      const ElfImage& image = *images_.emplace_back(ElfImage::Open(map.path));
      rules.emplace_back(image, SourceList::Auto(), [] { return nullptr; });
      mapped.push_back(
          {map.range, image.AddressOfMapping(map.offset, map.range.size()).value(), &rules.back()});
    }
  }

  std::optional<CodeLocation> Locate(ProcessAddress address) override {
    for (uint32_t i = 0; i < mapped.size(); ++i) {
      if (mapped[i].range.Contains(address))
        return CodeLocation{i, mapped[i].module_start + (address - mapped[i].range.start),
                            &rules[i]};
    }
    return std::nullopt;
  }

 private:
  std::vector<std::unique_ptr<ElfImage>> images_;

 public:
  std::deque<ModuleRules> rules;
  std::vector<FastTables::MappedModule> mapped;
};

class HandOvers : public test::WithSavedStacks {
 protected:
  static constexpr uint32_t kGeneration = 7;

  Walk FullWalk(const SavedStack& stack, size_t max_depth = kDefaultMaxDepth) {
    return WalkStack(stack.registers, stack.Memory(), code_, {.max_depth = max_depth});
  }
  std::optional<Walk> FastWalk(const SavedStack& stack, uint32_t generation = kGeneration) {
    return walker_.WalkStack(stack.registers, stack.Memory(), generation, kDefaultMaxDepth);
  }
  void Publish(SavedCode& code, const SavedStack& stack, uint32_t generation = kGeneration) {
    for (const uint64_t pc : stack.true_pcs) {
      const CodeLocation location = code.Locate(ProcessAddress(pc - 1)).value();
      tables_.PublishCode(*location.rules, location.address);
    }
    tables_.PublishSpace(generation, code.mapped);
  }

  test::SavedProcess process_ = Start("program");
  SavedCode code_{process_};
  std::unique_ptr<cairn_fast_tables> memory_ = std::make_unique<cairn_fast_tables>();
  FastTables tables_{*memory_};
  NativeFastWalker walker_{*memory_};
};

TEST_F(HandOvers, WalkStackFindsWhatBacktraceDid) {
  for (const SavedStack& stack : process_.stacks) {
    const Walk walk = FullWalk(stack);
    EXPECT_EQ(walk.end, StackEnd::kRoot);
    EXPECT_EQ(PcsOf(walk), stack.true_pcs);
  }
}

TEST_F(HandOvers, WalkStackGivesOnlyTrueFramesOfAShortCopy) {
  SavedStack stack = process_.stacks[2];
  size_t broken = 0;
  for (; !stack.words.empty(); stack.words.pop_back()) {
    const Walk walk = FullWalk(stack);
    const size_t depth = std::min(walk.frames.size(), stack.true_pcs.size());
    ASSERT_THAT(PcsOf(walk), testing::ElementsAreArray(stack.true_pcs.data(), depth));
    ASSERT_EQ(IsBroken(walk.end), depth < stack.true_pcs.size()) << stack.words.size();
    broken += IsBroken(walk.end) ? 1 : 0;
  }
  EXPECT_GT(broken, 0);
}

TEST_F(HandOvers, WalkStackEndsAtAFibersStartOnlyIfThatFitsTheDepth) {
  const test::SavedProcess fiber = Start("fiber", {"-DIN_FIBER"});
  SavedCode code(fiber);
  const SavedStack& stack = fiber.stacks[0];
  for (const size_t depth : {stack.true_pcs.size(), stack.true_pcs.size() - 1}) {
    const Walk walk = WalkStack(stack.registers, stack.Memory(), code, {.max_depth = depth});
    EXPECT_EQ(walk.frames.size(), depth);
    EXPECT_EQ(walk.ends_at_fiber_start, depth == stack.true_pcs.size());
  }
}

TEST_F(HandOvers, WalkStackStopsAtAFalseReturnAddress) {
  SavedStack stack = process_.stacks[0];
  std::ranges::replace(stack.words, stack.true_pcs[2], stack.true_pcs[2] + 1);
  const Walk walk = FullWalk(stack);
  EXPECT_EQ(walk.end, StackEnd::kBadReturnAddress);
  EXPECT_THAT(PcsOf(walk), testing::ElementsAreArray(stack.true_pcs.data(), 2));
}

TEST_F(HandOvers, ARangeIsV8sOnlyIfEachBinaryInItIsListed) {
  const ProcessRange listed = code_.mapped.front().range;
  const ProcessRange around{listed.start - kPageBytes, listed.end + kPageBytes};
  const ProcessRange apart{ProcessAddress(kPageBytes), ProcessAddress(2 * kPageBytes)};
  const auto bits = [&](std::optional<std::vector<ProcessRange>> binaries) {
    tables_.PublishSpace(kGeneration, code_.mapped, {{apart, around}, std::move(binaries)});
    return memory_->notes[kGeneration].of_v8 & 3;
  };
  EXPECT_EQ(bits(std::vector{listed}), 3);
  EXPECT_EQ(bits(std::vector{listed, ProcessRange{listed.end, around.end}}), 1);
  EXPECT_EQ(bits(std::nullopt), 0);
}

TEST_F(HandOvers, WalkStackKeepsToTheDepthLimit) {
  const Walk walk = FullWalk(process_.stacks[2], 3);
  EXPECT_EQ(walk.end, StackEnd::kDepthLimit);
  EXPECT_THAT(PcsOf(walk), testing::ElementsAreArray(process_.stacks[2].true_pcs.data(), 3));
}

TEST_F(HandOvers, FastTablesLetTheFastWalkerAgree) {
  EXPECT_FALSE(FastWalk(process_.stacks[0]));
  for (const SavedStack& stack : process_.stacks) {
    Publish(code_, stack);
    const std::optional<Walk> fast = FastWalk(stack);
    ASSERT_TRUE(fast);
    EXPECT_EQ(fast->frames, FullWalk(stack).frames);
  }
}

TEST_F(HandOvers, FastTablesServeNoOtherGeneration) {
  Publish(code_, process_.stacks[0]);
  EXPECT_TRUE(FastWalk(process_.stacks[0]));
  EXPECT_FALSE(FastWalk(process_.stacks[0], kGeneration + 1));
  EXPECT_FALSE(FastWalk(process_.stacks[0], kGeneration + CAIRN_FAST_SPACES));
}

TEST_F(HandOvers, FastTablesNeverServeARetiredGenerationAgain) {
  Publish(code_, process_.stacks[0]);
  tables_.Retire(kGeneration);
  Publish(code_, process_.stacks[0]);
  EXPECT_FALSE(FastWalk(process_.stacks[0]));
  Publish(code_, process_.stacks[0], kGeneration + 1);
  EXPECT_TRUE(FastWalk(process_.stacks[0], kGeneration + 1));
}

TEST_F(HandOvers, FastTablesForgetOnlyTheSpacesThatLeadToAModule) {
  const test::SavedProcess other = Start("other");
  SavedCode other_code(other);
  Publish(other_code, other.stacks[0], kGeneration + 1);
  const FastTables::Usage before = tables_.usage();
  Publish(code_, process_.stacks[0]);
  ASSERT_TRUE(FastWalk(process_.stacks[0]));
  for (const ModuleRules& rules : code_.rules) tables_.Forget(rules);
  EXPECT_FALSE(FastWalk(process_.stacks[0]));
  EXPECT_TRUE(FastWalk(other.stacks[0], kGeneration + 1));
  EXPECT_EQ(tables_.usage(), before);
}

TEST_F(HandOvers, FastTablesReuseWhatTheyForgot) {
  const auto entries_ever_used = [&] {
    return std::find_if(std::rbegin(memory_->entries),
                        std::rbegin(memory_->entries) + CAIRN_FAST_ENTRIES, std::identity())
               .base() -
           std::begin(memory_->entries);
  };
  Publish(code_, process_.stacks[0]);
  const auto first = entries_ever_used();
  for (int round = 0; round < 3; ++round) {
    for (const ModuleRules& rules : code_.rules) tables_.Forget(rules);
    Publish(code_, process_.stacks[0]);
    EXPECT_EQ(PcsOf(FastWalk(process_.stacks[0]).value()), process_.stacks[0].true_pcs);
  }
  EXPECT_EQ(entries_ever_used(), first);
}

TEST(FreeRanges, JoinsNeighboursAndTakesTheLowest) {
  FreeRanges ranges(10);
  EXPECT_EQ(ranges.Take(3), 0);
  EXPECT_EQ(ranges.Take(3), 3);
  EXPECT_EQ(ranges.Take(3), 6);
  EXPECT_EQ(ranges.Take(2), std::nullopt);
  ranges.GiveBack(0, 3);
  ranges.GiveBack(6, 3);
  EXPECT_EQ(ranges.Take(5), std::nullopt);
  ranges.GiveBack(3, 3);
  EXPECT_EQ(ranges.Take(10), 0);
}

}  // namespace
}  // namespace cairn
