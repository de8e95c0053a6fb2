// What each compiler writes by default must give whole stacks with the source's names.
#include "support/machine.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

class Toolchains : public Recording {
 protected:
  void SetUp() override { NEEDS_PERF_EVENTS(); }

  // Copies the source, since some compilers write beside it.
  Stacks BuildAndRecord(const Words& command, const std::string& source,
                        const Words& arguments = {}) {
    const std::string name = source.substr(source.rfind('/') + 1);
    Must(
        {"cp", SourcePath("tests/programs/" + source), SourcePath("tests/programs/common.h"), "."});
    Must(command + Words{name});
    Record(Words{"./program"} + arguments);
    return Folded().Physical();
  }
};

TEST_F(Toolchains, GccAndClang) {
  for (const std::string compiler : {"gcc", "clang-19"}) {
    const Stacks stacks = BuildAndRecord({compiler, "-o", "program"}, "shapes.c", {"plain", "80"});
    EXPECT_TRUE(AllMatch(stacks.With("burn"), "^_start;.*main;outer;middle;burn", 40)) << compiler;
  }
}

TEST_F(Toolchains, Go) {
  NEEDS_TOOL("go");
  NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64");
  for (const std::string go : {"go", "go-latest"}) {
    if (!HasTool(go)) continue;
    const Stacks stacks = BuildAndRecord({go, "build", "-o", "program"}, "go/pure.go");
    EXPECT_GT(stacks.Count("^runtime.goexit;.*main.until;main.compute;main.burn"), 50) << go;
    // A sample may meet another tool's BPF program in the kernel, which is gone when it is named.
    const auto info = Json({"info"});
    for (const auto& nameless : info["nameless_modules"]) {
      EXPECT_EQ(nameless["module"], "[kernel]") << go;
    }
  }
}

TEST_F(Toolchains, Rust) {
  NEEDS_TOOL("rustc");
  const Stacks stacks = BuildAndRecord({"rustc", "-o", "program"}, "threads.rs");
  EXPECT_TRUE(AllMatch(stacks.With("threads::burn"), "^(_start|_*clone3?);", 40));
}

TEST_F(Toolchains, D) {
  NEEDS_TOOL("gdc");
  const Stacks stacks = BuildAndRecord({"gdc", "-o", "program"}, "languages/chain.d");
  EXPECT_TRUE(AllMatch(stacks.With("burn"),
                       R"(^_start;.*D main;chain.outer!\(int\).outer;chain.burn)", 40));
}

TEST_F(Toolchains, Fortran) {
  NEEDS_TOOL("gfortran");
  const Stacks stacks = BuildAndRecord({"gfortran", "-o", "program"}, "languages/chain.f90");
  EXPECT_TRUE(
      AllMatch(stacks.With("burn"), "^_start;.*MAIN__;__work_MOD_outer;__work_MOD_burn", 40));
}

TEST_F(Toolchains, Ocaml) {
  NEEDS_TOOL("ocamlopt");
  const Stacks stacks = BuildAndRecord({"ocamlopt", "-o", "program"}, "languages/chain.ml");
  EXPECT_TRUE(AllMatch(stacks.With("burn$"), "^_start;.*Chain.entry;Chain.outer;Chain.burn", 40));
}

TEST_F(Toolchains, OcamlUnderEffectHandlers) {
  NEEDS_TOOL("ocamlopt-5");
  NEEDS_BPF();
  const Stacks stacks =
      BuildAndRecord({"ocamlopt-5", "-o", "program"}, "languages/handlers.ml").With("burn$");
  // The first samples come before the kernel knows the way from one stack to the next.
  EXPECT_TRUE(AllMatch(stacks.Without("broken"),
                       "^_start;.*;main;.*Handlers.entry;.*caml_runstack;Handlers.outer;"
                       ".*caml_runstack;Handlers.inner;Handlers.burn",
                       stacks.Count() / 2 + 1));
}

// Free Pascal strips by default, writes no .eh_frame, and pads its functions with zeros.
TEST_F(Toolchains, PascalHasOneNameForEachProcedure) {
  NEEDS_TOOL("fpc");
  for (const std::string level : {"-O-", "-O2"}) {
    BuildAndRecord({"fpc", level, "-Xs-", "-oprogram"}, "languages/chain.pas");
    std::string expected;
    for (const std::string name : {"main", ".*_OUTER", ".*_BURN"}) {
      expected += R"(;program\+0x)" +
                  Must({"sh", "-c", "nm program | sed -n 's/^0*\\(.*\\) T " + name + "$/\\1/p'"});
      expected.pop_back();
    }
    Must({"strip", "program"});
    Record({"./program"});
    const Stacks stacks = Folded().Physical();
    EXPECT_GT(stacks.Count("^_start;.*" + expected + "$"), stacks.Count() * 9 / 10)
        << expected << stacks.Heaviest();
  }
}

TEST_F(Toolchains, AnOpenMpRegionIsNotItsFunction) {
  const Stacks stacks = BuildAndRecord({"g++", "-fopenmp", "-o", "program"}, "regions.cpp");
  EXPECT_TRUE(AllMatch(stacks.With("GOMP_parallel;grid"),
                       R"(main;grid::relax;GOMP_parallel;grid::relax\._omp_fn\.0)", 40));
}

TEST_F(Toolchains, StaticFunctionsOfOneNameStayApart) {
  Must({"cp", SourcePath("tests/programs/common.h"), "."});
  for (const std::string name : {"a.c", "b.c"})
    Must({"cp", SourcePath("tests/programs/namesakes.c"), name});
  for (const std::string debug : {"-g0", "-g"}) {
    Must({"gcc", debug, "-DPART=1", "-c", "a.c"});
    Must({"gcc", debug, "-DPART=2", "-o", "program", "a.o", "b.c"});
    Record({"./program"});
    const Stacks stacks = Folded().Physical();
    EXPECT_TRUE(AllMatch(stacks.With("first;"), R"(main;first;helper \(a\.c\))", 20)) << debug;
    EXPECT_TRUE(AllMatch(stacks.With("main;helper"), R"(main;helper \(b\.c\))", 20)) << debug;
  }
  EXPECT_EQ(Folded({"--focus", "helper"}).Count(), Folded().Count("helper"));
  // Copies of one function in the source are that function.
  Compile({"namesakes.c"}, {"-g", "-DPART=1", "-c"}, "a.o");
  Record({Compile({"namesakes.c"}, {"-g", "-DPART=2", Path("a.o")})});
  EXPECT_TRUE(AllMatch(Folded().Physical().With("helper"), ";helper(;|$)", 40));
}

TEST_F(Toolchains, StaticFunctionsThatLtoRenamedStayApart) {
  Must({"cp", SourcePath("tests/programs/common.h"), "."});
  for (const std::string name : {"a.c", "b.c"})
    Must({"cp", SourcePath("tests/programs/namesakes.c"), name});
  for (const std::string debug : {"-g0", "-g"}) {
    Must({"gcc", "-flto", debug, "-DPART=1", "-c", "a.c"});
    Must({"gcc", "-flto", debug, "-DPART=2", "-o", "program", "a.o", "b.c"});
    Record({"./program"});
    const Stacks stacks = Folded().Physical();
    const bool has_files = debug == "-g";
    EXPECT_TRUE(AllMatch(stacks.With("first;"),
                         has_files ? R"(first;helper \(a\.c\))" : R"(first;helper \(lto_priv\.0\))",
                         20));
    EXPECT_TRUE(AllMatch(stacks.With("main;helper"),
                         has_files ? R"(main;helper \(b\.c\))" : R"(main;helper \(lto_priv\.1\))",
                         20));
  }
}

TEST_F(Toolchains, FilesOfOneNameAreToldByTheirFolders) {
  for (const std::string folder : {"a", "b"}) {
    Must({"mkdir", folder});
    Must({"cp", SourcePath("tests/programs/common.h"), SourcePath("tests/programs/namesakes.c"),
          folder});
  }
  Must({"gcc", "-g", "-DPART=1", "-c", "a/namesakes.c", "-o", "a.o"});
  Must({"gcc", "-g", "-DPART=2", "-o", "program", "a.o", "b/namesakes.c"});
  Record({"./program"});
  const Stacks stacks = Folded().Physical();
  EXPECT_TRUE(AllMatch(stacks.With("first;"), R"(first;helper \(a/namesakes\.c\))", 20));
  EXPECT_TRUE(AllMatch(stacks.With("main;helper"), R"(main;helper \(b/namesakes\.c\))", 20));
  Must({"strip", "--strip-debug", "--keep-file-symbols", "program"});
  Record({"./program"});
  EXPECT_TRUE(AllMatch(Folded().Physical().With("first;"), R"(first;helper \(#1\))", 20));
  EXPECT_TRUE(AllMatch(Folded().Physical().With("main;helper"), R"(main;helper \(#2\))", 20));
}

TEST_F(Toolchains, RustsClosuresOfOneFunctionStayApart) {
  NEEDS_TOOL("rustc");
  for (const Words& flags : {Words{}, Words{"-g"}, Words{"-Csymbol-mangling-version=v0"}}) {
    const Stacks stacks =
        BuildAndRecord(Words{"rustc", "-o", "program"} + flags, "languages/closures.rs");
    EXPECT_GT(stacks.Count("closures::first;"), 20);
    EXPECT_GT(stacks.Count("closures::second;"), 20);
    std::set<std::string> closures;
    const nlohmann::json top = Json({"top", "--limit", "1000"});
    for (const nlohmann::json& row : top["functions"]) {
      const std::string name = row["function"];
      if (name.starts_with("closures::main::{")) closures.insert(name);
    }
    EXPECT_THAT(closures, testing::SizeIs(2));
  }
}

TEST_F(Toolchains, AColdPartIsNoNamesake) {
  for (const Words& flags : {Words{"-g"}, Words{"-g0", "-fuse-ld=gold"}}) {
    Record({Compile({"cold_part.c"}, flags)});
    EXPECT_TRUE(AllMatch(Folded().Physical().With("main;parse"), "main;parse(;|$)", 40));
  }
}

TEST_F(Toolchains, OcamlsInnerFunctionsOfOneNameStayApart) {
  NEEDS_TOOL("ocamlopt");
  const Stacks stacks = BuildAndRecord({"ocamlopt", "-o", "program"}, "languages/inner.ml");
  EXPECT_TRUE(AllMatch(stacks.With("Inner.go"), R"(Inner\.(first|second);Inner\.go_\d+)", 40));
}

TEST_F(Toolchains, FoldedFunctionsAreNeverMixed) {
  const Words flags = {"-g", "-ffunction-sections", "-fno-ipa-icf"};
  Compile({"folded.c"}, flags + Words{"-c"}, "both.o");
  Compile({"folded.c"}, flags + Words{"-c", "-DHALF=1"}, "1.o");
  Compile({"folded.c"}, flags + Words{"-c", "-DHALF=2"}, "2.o");
  for (const std::string linker : {"gold", "lld", "mold"}) {
    for (const Words& objects : {Words{"both.o"}, Words{"1.o", "2.o"}, Words{"2.o", "1.o"}}) {
      SCOPED_TRACE(linker + " " + objects.front());
      Must(Words{"gcc", "-fuse-ld=" + linker, "-Wl,--icf=all", "-o", "program"} + objects);
      Record({"./program"});
      const Stacks stacks = Folded().With("pack_loop");
      const uint64_t packs = stacks.Count(";pack;pack_loop");
      const uint64_t do_packs = stacks.Count(";do_pack;do_pack_loop");
      EXPECT_GT(stacks.Count(), 40);
      EXPECT_EQ(packs + do_packs, stacks.Count()) << stacks.Heaviest();
      // Only lld is sure to fold these across units.
      if (objects.size() == 1 || linker == "lld") {
        EXPECT_EQ(std::min(packs, do_packs), 0);
      }
    }
  }
}

}  // namespace
}  // namespace cairn::test
