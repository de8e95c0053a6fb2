#include "analysis/transform/transform.h"

#include "profile/facts.h"
#include "support/made_profile.h"

namespace cairn::test {
namespace {

using Folded = std::map<std::string, uint64_t>;

Folded After(MadeProfile& made, const Transforms& transforms, const Words& focus = {}) {
  const Profile profile = made.Finish();
  return FoldedOf(View(profile, {.focus = focus, .transforms = transforms}));
}

TEST(Transform, MergesRealAndInlinedCallsIntoTheirCallers) {
  EXPECT_EQ(After(MadeProfile().Add(1, "main;f;g").Add(2, "main;f_[i]").Add(4, "main;f;h_[i]"),
                  {.merge = {"f"}}),
            (Folded{{"main;g", 1}, {"main", 2}, {"main;h", 4}}));
}

TEST(Transform, CollapsesDirectAndIndirectRecursion) {
  EXPECT_EQ(
      After(MadeProfile().Add(1, "main;f;f;f;h").Add(2, "main;f;g;f;h").Add(4, "main;f_[i];g;f;h"),
            {.collapse_recursion = true}),
      (Folded{{"main;f;h", 7}}));
}

TEST(Transform, CollapsesEachRunOfAModule) {
  EXPECT_EQ(After(MadeProfile().Add(1, "main;libc.so!a;libc.so!b;compare;libc.so!c"),
                  {.collapse_modules = {"libc"}}),
            (Folded{{"main;libc.so;compare;libc.so", 1}}));
}

TEST(Transform, StartingAtAFunctionMergesBrokenStacks) {
  EXPECT_EQ(After(MadeProfile()
                      .Add(1, "main;f;g")
                      .Add(2, "[broken];f;g")
                      .Add(4, "main;g")
                      .Add(8, "main;f_[i];g"),
                  {.start_at = "f"}),
            (Folded{{"f;g", 11}}));
}

TEST(Transform, FocusSeesTheFramesThatAreCutOff) {
  EXPECT_EQ(After(MadeProfile().Add(1, "a;f").Add(2, "b;f"), {.start_at = "f"}, {"b"}),
            (Folded{{"f", 2}}));
}

TEST(Rejoin, GraftsUnderTheOnlyCaller) {
  EXPECT_EQ(After(MadeProfile().Add(1, "main;a;f").Add(2, "f;g", StackEnd::kDepthLimit), {true}),
            (Folded{{"main;a;f", 1}, {"main_[g];a_[g];f;g", 2}}));
}

TEST(Rejoin, LeavesWhatIsNotCertain) {
  MadeProfile made;
  made.builder().SetFact(facts::kCapture, "kernel");
  made.Add(1, "main;a;two").Add(1, "main;b;two").Add(1, "[broken];two");
  made.Add(1, "main;deep").Add(1, "[broken];deep;deep");
  made.Add(1, "main;elsewhere").On(2).Add(1, "[broken];elsewhere");
  const Folded folded = After(made, {true});
  for (const char* stack : {"[broken];two", "[broken];deep;deep", "[broken];elsewhere"}) {
    EXPECT_TRUE(folded.contains(stack)) << stack;
  }
}

TEST(Rejoin, LabelsChooseAmongCallers) {
  EXPECT_EQ(
      After(MadeProfile().Add(1, "main;a;x_[l];f").Add(1, "main;b;y_[l];f").Add(2, "y_[l];0x1;f"),
            {true}),
      (Folded{{"main;a;x_[l];f", 1}, {"main;b;y_[l];f", 1}, {"main_[g];b_[g];y_[l];f", 2}}));
}

}  // namespace
}  // namespace cairn::test
