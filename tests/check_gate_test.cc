#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <re2/re2.h>

#include "support/machine.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class CheckInCi : public Recording {
 protected:
  void SetUp() override { NEEDS_HARDWARE(kMachineFolder == "x86_64/", "x86-64"); }

  static std::string WithoutInfo(const std::string& name, const std::string& body) {
    return fmt::format(
        ".globl {0}\n.type {0}, @function\n{0}: push %rbx\n{1}\npop %rbx\nret\n.size {0}, .-{0}\n",
        name, body);
  }
  // Its info does not say that rbx is saved.
  static std::string SlightlyWrong(const std::string& name) {
    return fmt::format(
        ".globl {0}\n.type {0}, @function\n{0}: .cfi_startproc\npush %rbx\n.cfi_def_cfa_offset "
        "16\nmov %rdi, %rbx\npop "
        "%rbx\n.cfi_def_cfa_offset 8\nret\n.cfi_endproc\n.size {0}, .-{0}\n",
        name);
  }
  void Build(const std::string& source, const std::string& output) const {
    Write("a.s", ".text\n" + source + ".section .note.GNU-stack,\"\",@progbits\n");
    Must({"gcc", "-shared", "-s", "a.s", "-o", output});
  }
  nlohmann::json Report(const Words& arguments) const {
    return nlohmann::json::parse(Cairn(Words{"check"} + arguments).out);
  }
};

TEST_F(CheckInCi, ABaselineSurvivesARebuildThatMovesCode) {
  const std::string old =
      WithoutInfo("named", "call 1f\njmp 2f\n1: push %rbp\nxor %ebp, %ebp\npop %rbp\nret\n2:") +
      WithoutInfo("caller", "call hidden") + "hidden: push %r12\nimul %r12, %r12\npop %r12\nret\n";
  Build(old, "libx.so.1");
  EXPECT_EQ(Cairn({"check", "libx.so.1", "--json", "-o", "baseline.json"}).status, 1);
  EXPECT_THAT(Read("baseline.json"), HasSubstr(R"("function":"libx.so.1+0x)"));
  const std::string padding =
      ".globl sound\nsound: .cfi_startproc\n.skip 300, 0x90\nret\n.cfi_endproc\n";
  Build(padding + old, "libx.so.2");
  EXPECT_THAT(MustCairn({"check", "libx.so.2", "--baseline", "baseline.json"}),
              HasSubstr("no new findings"));

  Build(padding + WithoutInfo("added", "nop") + old, "libx.so.3");
  EXPECT_EQ(
      Cairn({"check", "libx.so.3", "--baseline", "baseline.json", "--json", "-o", "next.json"})
          .status,
      1);
  const nlohmann::json findings = nlohmann::json::parse(Read("next.json"))["findings"];
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0]["function"], "added");
  EXPECT_EQ(Cairn({"check", "libx.so.3", "--baseline", "next.json"}).status, 0);
  Write("windows.json", "\xef\xbb\xbf" + Read("baseline.json") + "\r\n");
  EXPECT_EQ(Cairn({"check", "libx.so.2", "--baseline", "windows.json"}).status, 0);
  const Outcome wrong_file = Cairn({"check", "libx.so.2", "--baseline", "a.s"});
  EXPECT_EQ(wrong_file.status, 3);
  EXPECT_THAT(wrong_file.err, HasSubstr("is no report of"));
}

TEST_F(CheckInCi, FindingsHaveASeverityAndThoseOfOneFormAreGrouped) {
  Build(SlightlyWrong("one") + SlightlyWrong("two") + SlightlyWrong("three") +
            WithoutInfo("bare", "nop"),
        "libx.so");
  const std::string text = Cairn({"check", "libx.so", "--brief"}).out;
  EXPECT_THAT(text, testing::ContainsRegex(
                        "^[^\n]*bare[^\n]*high severity.\n[^\n]*one[^\n]*low severity.\n  2 more "
                        "of the same form, `pop rbx`: two, three\n"));
  EXPECT_EQ(Report({"libx.so", "--json"})["findings"].size(), 4);
  EXPECT_EQ(Report({"libx.so", "--json", "--severity", "medium"})["findings"].size(), 1);

  const nlohmann::json sarif = Report({"libx.so", "--sarif"});
  EXPECT_EQ(sarif["version"], "2.1.0");
  const nlohmann::json& results = sarif["runs"][0]["results"];
  ASSERT_EQ(results.size(), 4);
  EXPECT_EQ(results[0]["level"], "note");
  EXPECT_EQ(results[3]["level"], "error");
  EXPECT_EQ(results[3]["locations"][0]["logicalLocations"][0]["name"], "bare");
  EXPECT_EQ(results[3]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "libx.so");
}

// The C++ runtime is the judge: an exception passes through the function only with right info.
TEST_F(CheckInCi, AFixForNasmAssemblesAndWorks) {
  NEEDS_TOOL("nasm");
  const Words code = {"push rbp",
                      "mov rbp, rsp",
                      "push r12",
                      "push rbx",
                      "and rsp, -64",
                      "sub rsp, 4096",
                      "xor ebx, ebx",
                      "xor r12d, r12d",
                      ".again: call rdi",
                      "mov rbx, [rbp-16]",
                      "mov r12, [rbp-8]",
                      "leave",
                      "ret"};
  Write("main.cc",
        "#include <cstdio>\nextern \"C\" void blend(void (*)());\n"
        "int main(int count, char**) { long kept = count * 21;\n  asm volatile(\"\" : "
        "\"+b\"(kept));\n"
        "  try { blend([] { throw 2; }); } catch (int factor) { printf(\"%ld\", kept * factor); } "
        "}\n");
  const auto build = [&](const std::vector<std::string>& before_each) {
    std::string source =
        "%include \"cairn/cfi.inc\"\nsection .text\nglobal blend:function (blend.end - "
        "blend)\nblend:\n";
    for (size_t i = 0; i < code.size(); ++i)
      source += before_each[i] + fmt::format(".at{}:\n{}\n", i, code[i]);
    Write("blend.asm", source + before_each.back() +
                           ".end:\nsection .note.GNU-stack noalloc noexec nowrite progbits\n");
    EXPECT_EQ(Run({"nasm", "-Werror", "-f", "elf64", "-I", SourcePath("include"), "blend.asm"}).err,
              "");
    Must({"g++", "-O2", "main.cc", "blend.o", "-Wl,--fatal-warnings", "-o", "program"});
  };
  std::vector<std::string> directives(code.size() + 1);
  build(directives);
  EXPECT_NE(Run({"./program"}).status, 0);

  // Each directive goes after the instruction that is listed above it.
  const std::string symbols = Must({"nm", "program"});
  Must({"strip", "-w", "-N", "blend.*", "program"});
  const std::string fix =
      Report({"program", "--json", "--syntax", "nasm"})["findings"].at(0)["fix"];
  size_t place = 0;
  for (const absl::string_view part : absl::StrSplit(fix, '\n')) {
    const std::string line(part);
    if (line.find("  cfi_") != std::string::npos) directives.at(place) += line + "\n";
    std::string address;
    if (!RE2::PartialMatch(line, "^ *([0-9a-f]+)  [a-z]", &address)) continue;
    ASSERT_TRUE(RE2::PartialMatch(symbols, address + R"( t blend\.at(\d+))", &place)) << line;
    ++place;
  }
  build(directives);
  EXPECT_EQ(Must({"./program"}), "42");
  EXPECT_THAT(MustCairn({"check", "program"}), HasSubstr("no findings"));
  Must({"nasm", "-Werror", "-f", "win64", "-I", SourcePath("include"),
        Write("other.asm",
              "%include \"cairn/cfi.inc\"\ncfi_startproc\ncfi_offset 3, -16\nret\ncfi_endproc\n")});
}

}  // namespace
}  // namespace cairn::test
