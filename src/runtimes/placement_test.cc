#include "runtimes/placement.h"

#include <gtest/gtest.h>

namespace cairn {
namespace {

using Matching = InterpreterLoop::Matching;

// Each letter is a native frame, innermost first: L for the loop, W for the loop where it has not
// linked its frame, and c for other code. Frame number n starts at the address 100 * n.
class Placing : public testing::Test {
 protected:
  static RuntimeFrame Frame(char name) {
    auto function = std::make_shared<RuntimeFunction>();
    function->identity = name;
    function->name = name;
    function->is_call = name != '?';
    return {function};
  }

  void AddGroup(const std::string& names, std::optional<uint64_t> anchor) {
    RuntimeStack::Group& group = stack_.groups.emplace_back();
    for (const char name : names) group.frames.push_back(Frame(name));
    if (anchor) group.anchor = ProcessAddress(*anchor);
  }

  // Each frame's name and depth, and "!" if the stack is marked.
  std::string Placed(const std::string& letters, Matching matching = Matching::kByAnchors,
                     bool is_whole = true) {
    stack_.loop = std::make_shared<InterpreterLoop>(
        InterpreterLoop{{{ModuleAddress('A'), ModuleAddress('Z')}},
                        matching,
                        {{ModuleAddress('W'), ModuleAddress('X')}}});
    stack_.frame_starts.clear();
    std::vector<NativeFrame> natives;
    for (const char letter : letters) {
      stack_.frame_starts.emplace_back(100 * natives.size());
      natives.push_back({ModuleAddress(letter), letter != 'c'});
    }
    const Placement placement = Place(stack_, natives, is_whole);
    std::string text;
    for (const auto& [depth, frame] : placement.frames)
      text += frame->function->name + std::to_string(depth);
    return text + (placement.is_broken ? "!" : "");
  }

  RuntimeStack stack_{.gap = Frame('?')};
};

TEST_F(Placing, AnchorsGiveThePlaces) {
  AddGroup("ab", 150);
  AddGroup("d", 350);
  EXPECT_EQ(Placed("cLcLc"), "a1b1d3");
  EXPECT_EQ(Placed("cLc", Matching::kByAnchors, false), "a1b1d3");
  // An anchor in other code is false, and a loop between two anchors lacks its frames.
  EXPECT_EQ(Placed("cLccc"), "a1b1d5?5!");
  EXPECT_EQ(Placed("cLLLc"), "a1b1?2d3!");
}

TEST_F(Placing, ALoopThatIsLinkingHasNoFramesYet) {
  AddGroup("x", 50);
  AddGroup("a", 250);
  EXPECT_EQ(Placed("WcLc"), "a2");
  // Its link may be left from another call, and skip a loop.
  EXPECT_EQ(Placed("WcLLc"), "?0!");
}

TEST_F(Placing, WithoutAnchorsFramesAreCounted) {
  AddGroup("ab", std::nullopt);
  EXPECT_EQ(Placed("LcLc", Matching::kOneFrameEach), "a0b2");
  EXPECT_EQ(Placed("WLcLc", Matching::kOneFrameEach), "a1b3");
  EXPECT_EQ(Placed("LcLLc", Matching::kOneFrameEach), "a0b2");
  EXPECT_EQ(Placed("Lcc", Matching::kOneFrameEach), "a0b3!");
  EXPECT_EQ(Placed("Lcc", Matching::kOneFrameEach, false), "a0b3");
}

TEST_F(Placing, MatchesGroupsToLoopsFromTheOutside) {
  for (const char* names : {"a", "bc", "d"}) {
    AddGroup(names, std::nullopt);
    stack_.groups.back().is_of_loop = true;
  }
  EXPECT_EQ(Placed("cLcLcLc", Matching::kOneGroupEach), "a1b3c3d5");
  // The innermost loop has no frame yet, or its frame has no loop yet.
  EXPECT_EQ(Placed("LcLcLcLc", Matching::kOneGroupEach), "a2b4c4d6");
  EXPECT_EQ(Placed("cLcLc", Matching::kOneGroupEach), "b1c1d3");
  EXPECT_EQ(Placed("cLc", Matching::kOneGroupEach), "a1b3c3d3?3!");
}

TEST_F(Placing, AFiberThatLivesOnAnotherStackIsLeftOut) {
  AddGroup("a", std::nullopt);
  stack_.groups.back().is_of_loop = true;
  stack_.home = ProcessAddress(150);
  EXPECT_EQ(Placed("cLc", Matching::kOneGroupEach), "a1");
  stack_.home = ProcessAddress(1'000'000);
  EXPECT_EQ(Placed("cLc", Matching::kOneGroupEach), "?1!");
}

}  // namespace
}  // namespace cairn
