#include "analysis/health/doctor.h"

#include "profile/facts.h"
#include "support/made_profile.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

DoctorReport Examine(MadeProfile& made) {
  const Profile profile = made.Finish();
  return Diagnose(View(profile, {}), {});
}

std::string Repeated(const std::string& frames, int count) {
  return count == 0 ? "" : frames + ";" + Repeated(frames, count - 1);
}

TEST(Doctor, BlamesMissingPdataFromTheStacksAlone) {
  const std::string decoder = "ntdll.dll!RtlUserThreadStart;Pool;Task_[l];Run;Decoding_[l];Decode;";
  MadeProfile made("codec.dll");
  made.Add(90, decoder + "Clear").Add(3, decoder + "Transform;transform_avx2");
  made.Add(20, "Task_[l];Decoding_[l];transform_avx2");
  made.Add(30, "Task_[l];Decoding_[l];0x1;transform_avx2");
  made.Add(10, "Task_[l];Decoding_[l];0x2ee0;convert_avx2");
  const DoctorReport report = Examine(made);
  EXPECT_EQ(report.broken, 60);
  ASSERT_EQ(report.findings.size(), 2);
  EXPECT_EQ(report.findings[0].function, "transform_avx2");
  EXPECT_EQ(report.findings[0].stacks, 50);
  EXPECT_EQ(report.findings[1].function, "convert_avx2");
  EXPECT_THAT(report.findings[1].evidence,
              AllOf(Contains(HasSubstr("0x2ee0")), Contains(HasSubstr("Decoding")),
                    Contains(HasSubstr("RtlUserThreadStart"))));
  for (const Diagnosis& found : report.findings) {
    EXPECT_EQ(found.cause, "no_unwind_info");
    EXPECT_THAT(found.detail, AllOf(HasSubstr("probable"), HasSubstr(".pdata")));
    EXPECT_THAT(found.fix, AllOf(HasSubstr("PROC FRAME"), HasSubstr(".endprolog")));
  }
}

TEST(Doctor, SplitRootsSufficeEvenWhenMostAreBroken) {
  const DoctorReport report =
      Examine(MadeProfile().Add(5, "begin;loop;work;hash;mix").Add(95, "hash;mix").Add(9, "stump"));
  ASSERT_EQ(report.findings.size(), 2);
  EXPECT_EQ(report.findings[0].function, "hash");
  EXPECT_THAT(report.findings[0].fix, HasSubstr(".cfi_startproc"));
}

TEST(Doctor, ManyStacksOfOneGreatDepthMeanALimit) {
  MadeProfile made;
  made.Add(9, "main;" + Repeated("walk", 50)).Add(20, "visit;" + Repeated("walk", 126));
  const DoctorReport report = Examine(made.Add(20, Repeated("walk", 127)));
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].function, "walk");
  EXPECT_EQ(report.findings[0].cause, "depth_limit");
  EXPECT_EQ(report.findings[0].stacks, 40);
}

TEST(Doctor, FindsNothingInHealthyProfilesOfOtherTools) {
  const std::vector<Words> profiles = {
      {"a", "b", "c"},
      {"_start;main;f;g", "clone3;start_thread;f", "_start"},
      {"server;accept;read", "cleaner;sweep;free"},
      {"0x1;__libc_start_main;main;f"},
      {"main;run;0x7f0012345678;helper"},
      {"0x401000;0x402000", "0x401000"},
      {"top;" + Repeated("walk", 200), "top;walk"},
      {"runtime.main;main.main;main.wait;sync.Wait", "main.serve;sync.Lock", "main.wait;sync.Wait"},
      {Repeated("walk", 40), Repeated("walk", 9)},
      {"worker;" + Repeated("walk", 40), "main;a;b;c", "main;a;d"},
      {"worker;" + Repeated("walk", 31), "main;a;b;c", "main;a;d"},
      {"Root_[l];Idle_[l]", "Root_[l];main;Paint_[l];f"}};
  for (const Words& stacks : profiles) {
    MadeProfile made;
    for (const std::string& stack : stacks) made.Add(10, stack);
    EXPECT_EQ(Examine(made).broken, 0) << stacks[0];
  }
}

TEST(Doctor, RecognisesSignedReturnAddresses) {
  for (const std::string callers :
       {"0x3cffff8e4a7744;0x51aaaad7c10a58", "0x4d0000004006f4", "0x2b31ff8e4a7744"}) {
    MadeProfile made;
    const DoctorReport report = Examine(made.Add(9, "main;a;hash").Add(9, callers + ";hash"));
    ASSERT_EQ(report.findings.size(), 1);
    EXPECT_EQ(report.findings[0].cause, "signed_return_address") << callers;
  }
}

TEST(Doctor, GivesNoAdviceThatCannotHelp) {
  const auto fix_for = [](StackEnd end, const std::string& capture, const std::string& swap) {
    MadeProfile made;
    made.builder().SetFact(facts::kCapture, capture);
    if (!swap.empty()) made.builder().SetFact(facts::kSwapBytes, swap);
    return Examine(made.Add(3, "f;g", end)).findings.at(0).fix;
  };
  for (const StackEnd end : {StackEnd::kStackCopyTooSmall, StackEnd::kOffTheStack}) {
    EXPECT_THAT(fix_for(end, "copy", ""), HasSubstr("--capture kernel"));
    EXPECT_EQ(fix_for(end, "kernel", ""), "");
  }
  EXPECT_THAT(fix_for(StackEnd::kUnreadableStack, "kernel", "4096"), HasSubstr("swap"));
  EXPECT_EQ(fix_for(StackEnd::kUnreadableStack, "kernel", ""), "");
}

TEST(Doctor, TrustsCairnsOwnWalk) {
  MadeProfile made;
  made.builder().SetFact(facts::kCapture, "copy");
  made.Add(9, "main;a;b;c").Add(9, "c").Add(3, "big;c", StackEnd::kStackCopyTooSmall);
  made.On(2).Add(2, "liar", StackEnd::kBadReturnAddress).Add(1, "", StackEnd::kOverload);
  const DoctorReport report = Examine(made);
  Words causes;
  for (const Diagnosis& found : report.findings)
    causes.push_back(found.function + " " + found.cause);
  EXPECT_EQ(causes,
            (Words{"big stack_copy_too_small", "liar wrong_unwind_info", "[unknown] overload"}));
  EXPECT_EQ(report.threads.at(0).whole(), 18);
  EXPECT_EQ(report.threads.at(1).whole(), 0);
}

TEST(Doctor, SmallRepairsNeedAll) {
  MadeProfile made;
  Profile profile = made.Add(89, "main;f").Add(10, "main;often").Add(1, "main;seldom").Finish();
  for (FrameId id = 0; id < profile.frames.size(); ++id) {
    const std::string name = profile.NameOf(profile.LinesOf(id)[0].function);
    if (name != "f") profile.frames[id].source = FrameSource::kCode;
  }
  const DoctorReport report = Diagnose(View(profile, {}), {});
  EXPECT_EQ(report.repaired, 11);
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_TRUE(report.findings[0].repaired);
  EXPECT_EQ(Diagnose(View(profile, {}), {.all = true}).findings.size(), 2);
  EXPECT_THAT(Diagnose(View(profile, {.focus = {"f"}}), {.all = true}).findings, IsEmpty());
}

}  // namespace
}  // namespace cairn::test
