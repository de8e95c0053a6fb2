#include <fmt/core.h>

#include <filesystem>

#include "support/machine.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

class Names : public Recording {
 protected:
  void SetUp() override { NEEDS_PERF_EVENTS(); }
  Stacks RecordPlain() {
    Record({"./program", "plain"});
    return Folded();
  }
};

TEST_F(Names, InlinedCallsComeFromDwarf) {
  Compile({"shapes.c"}, {"-g"});
  EXPECT_TRUE(AllMatch(RecordPlain().With(";burn"), R"(outer;middle;folded_in_\[i\];burn)", 100));
}

TEST_F(Names, DebugLinkIsFollowed) {
  Compile({"shapes.c"}, {"-g", "-Wl,--build-id=none"});
  Must({"objcopy", "--only-keep-debug", "program", "program.debug"});
  Must({"objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", "program"});
  EXPECT_GT(RecordPlain().Count(R"(middle;folded_in_\[i\];burn)"), 100);
}

TEST_F(Names, StrippedFunctionsAreToldApartAndNamedLater) {
  std::filesystem::create_directory(Path("symbols"));
  Compile({"shapes.c"}, {"-g"}, "symbols/any-name");
  Must({"strip", "-o", "program", "symbols/any-name"});
  const Stacks stripped = RecordPlain().Physical().With(R"(^_start;.*(;program\+0x\w+){4}$)");
  EXPECT_GT(stripped.Count(), 100);
  EXPECT_THAT(stripped.Heaviest(), testing::Not(testing::HasSubstr("\n")));
  EXPECT_THAT(MustCairn({"info"}), testing::HasSubstr("program: the binary is stripped"));
  EXPECT_GT(Folded({"--symbols", "symbols"}).Count("main;outer;middle;.*burn"), 100);
}

TEST_F(Names, AnotherBuildIsNeverUsed) {
  std::filesystem::create_directory(Path("symbols"));
  Compile({"shapes.c"}, {"-s"});
  Compile({"shapes.c"}, {"-O1"}, "symbols/program");
  RecordPlain();
  EXPECT_EQ(Folded({"--symbols", "symbols"}).Count("burn|middle"), 0);
}

TEST_F(Names, ASymbolWithoutASizeDoesNotNameTheNextFunction) {
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  Record({Compile({"x86_64/sizeless.c"})});
  const Stacks stacks = Folded().Physical();
  EXPECT_EQ(stacks.Count("bystander"), 0);
  EXPECT_GT(stacks.Count(R"(main;program\+0x)"), 20) << stacks.Heaviest();
}

TEST_F(Names, AStrippedFunctionDoesNotStartInTheOneThatJumpsToIt) {
  Compile({"tail_call.c"},
          {"-Os", "-rdynamic", "-fno-toplevel-reorder", "-fno-asynchronous-unwind-tables",
           "-fno-unwind-tables"},
          "whole");
  const uint64_t start = std::stoull(Must({"sh", "-c", "nm whole | grep hidden"}), nullptr, 16);
  Must({"strip", "-o", "program", "whole"});
  Record({"./program"});
  EXPECT_GT(Folded().Physical().Count(fmt::format(R"(program\+{:#x}$)", start)), 40)
      << Folded().Heaviest();
}

TEST_F(Names, OutliveTheBinary) {
  Compile({"shapes.c"});
  RecordPlain();
  std::filesystem::remove(Path("program"));
  EXPECT_GT(Folded().Count("main;outer;middle;burn"), 100);
}

}  // namespace
}  // namespace cairn::test
