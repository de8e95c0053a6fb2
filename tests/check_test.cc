#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <random>

#include "support/bare_code.h"
#include "support/machine.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class Check : public InFolder {
 protected:
  nlohmann::json Document(const Words& arguments, int status) const {
    const Outcome outcome = Cairn(Words{"check", "--json"} + arguments);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }

  std::string Library(const std::string& name) const {
    return std::string(absl::StripAsciiWhitespace(Must({"gcc", "-print-file-name=" + name})));
  }

  size_t LineAt(uint64_t address) const {
    const std::string place = Must({"addr2line", "-e", "program", fmt::format("{:x}", address)});
    return std::stoul(place.substr(place.rfind(':') + 1));
  }

  void ExpectScore(const std::string& path) const {
    const nlohmann::json score = Document({"--score", path}, 0)["scores"][0];
    EXPECT_GE(score.value("right", 0.0), 0.99 * score.value("instructions", 1));
    EXPECT_LE(score.value("wrong", 0.0), 0.0002 * score.value("instructions", 1));
  }
};

TEST_F(Check, FindsMissingAndWrongInfoAndNothingElse) {
  const std::string program = Compile({"assembly.c", kMachineFolder + "bare.S"}, {"-g"});
  const nlohmann::json document = Document({program}, 1);
  std::map<std::string, std::string> problems;
  for (const nlohmann::json& finding : document["findings"]) {
    problems[finding["function"]] = finding["problem"];
    EXPECT_THAT(finding.value("source_file", ""), testing::EndsWith("bare.S"));
  }
  EXPECT_EQ(problems, (decltype(problems){{"plain_frame", "missing"},
                                          {"spilled_base", "missing"},
                                          {"scratch_base", "missing"},
                                          {"count_down", "missing"},
                                          {"lying", "wrong"}}));
}

TEST_F(Check, FunctionIsNoLongerThanTheCode) {
  const std::string program = Compile({"assembly.c", kMachineFolder + "bare.S"});
  const auto lying = [&] {
    const nlohmann::json findings = Document({program}, 1)["findings"];
    const auto found =
        std::ranges::find_if(findings, [](auto& one) { return one["function"] == "lying"; });
    return found == findings.end()
               ? ModuleRange()
               : ModuleRange{ModuleAddress(std::stoull(found->value("start", ""), nullptr, 16)),
                             ModuleAddress(std::stoull(found->value("end", ""), nullptr, 16))};
  };
  const ModuleRange honest = lying();
  const auto image = ElfImage::Open(program);
  const Section& frames = *image->FindSection(".eh_frame");
  // An FDE has the function's start, counted from that word, and then its length.
  std::string bytes = Read("program");
  for (ModuleAddress at = frames.range.start; at < frames.range.end; at = at + 4) {
    ByteReader in(image->BytesAt(at), "an FDE");
    if (at + in.Read<int32_t>() != honest.start) continue;
    const Segment& segment = *image->SegmentAt(at);
    bytes.replace(segment.offset.value + (at - segment.range.start) + 4, 4, "\xff\xff\xff\x7f");
  }
  Write("program", bytes);
  EXPECT_EQ(lying().end, image->CodeExtent().end);
}

TEST_F(Check, CompilersOutputHasNoFindings) {
  EXPECT_THAT(Document({Compile({"control.cpp"}, {"-std=c++20"})}, 0)["findings"],
              testing::IsEmpty());
  SKIP_UNLESS(Library("libsqlite3.so.0").starts_with('/'), "libsqlite3");
  EXPECT_THAT(Document({Library("libsqlite3.so.0")}, 0)["findings"], testing::IsEmpty());
}

TEST_F(Check, PrintedDirectivesLetLibgccWalk) {
  const std::string source = SourcePath("tests/programs/" + kMachineFolder + "bare.S");
  Compile({"assembly.c", source}, {"-g", "-rdynamic"});
  EXPECT_THAT(Run({"./program", "spilled_base", "backtrace"}).out,
              testing::Not(HasSubstr("(main+")));

  std::vector<std::string> lines = absl::StrSplit(Must({"cat", source}), '\n');
  for (std::string& line : lines) {
    if (line.find(".cfi_") != std::string::npos) line.clear();
  }
  const nlohmann::json document = Document({"program"}, 1);
  for (const nlohmann::json& finding : document["findings"]) {
    for (const nlohmann::json& directive : finding["directives"]) {
      const uint64_t address = std::stoull(directive.value("address", ""), nullptr, 16);
      const size_t after =
          directive["address"] == finding["start"] ? LineAt(address) - 1 : LineAt(address - 1);
      lines[after - 1] += "\n" + directive.value("text", "");
    }
  }
  Compile({"assembly.c", Write("mended.S", fmt::format("{}\n", fmt::join(lines, "\n")))},
          {"-rdynamic"});
  for (const std::string function : {"plain_frame", "spilled_base", "lying"}) {
    EXPECT_THAT(Must({"./program", function, "backtrace"}),
                testing::ContainsRegex(function + "[^\n]*\n[^\n]*enter[^\n]*\n[^\n]*main.*_start"));
  }
  EXPECT_THAT(Document({"program"}, 0)["findings"], testing::IsEmpty());
}

TEST_F(Check, AnalysisReproducesTheCLibrarysCfi) { ExpectScore(Library("libc.so.6")); }

TEST_F(Check, AnalysisReproducesTheArm64CLibrarysCfi) {
  SKIP_UNLESS(std::filesystem::exists(kArm64Libc), "libc6-arm64-cross");
  ExpectScore(kArm64Libc);
}

TEST_F(Check, RefusesWhatIsNoBinary) {
  const Outcome outcome = Cairn({"check", Write("notes.txt", "some text")});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("notes.txt"));
}

size_t CountAnswers(const std::string& bytes, Machine machine) {
  BareCode code(bytes, machine);
  size_t answers = 0;
  for (size_t offset = 0; offset < bytes.size(); offset += bytes.size() / 64) {
    answers += code.RuleAt(offset) != nullptr ? 1 : 0;
  }
  return answers;
}

TEST(CodeAnalysis, DataMostlyGetsNoAnswer) {
  std::mt19937 random(1);
  std::string noise(32 << 10, 0);
  std::ranges::generate(noise, [&] { return static_cast<char>(random()); });
  for (const Machine machine : {Machine::kAmd64, Machine::kArm64}) {
    EXPECT_LT(CountAnswers(noise, machine), 24);
    EXPECT_EQ(CountAnswers(std::string(4096, 0), machine), 0);
  }
}

TEST(CodeAnalysis, ContradictoryPathsGetNoAnswer) {
  // push rax; jz over the pop; pop rax; ret
  EXPECT_EQ(BareCode("\x50\x74\x01\x58\xc3", Machine::kAmd64).RuleAt(1), nullptr);
}

TEST(CodeAnalysis, ReturnAddressIsKeptAsideDuringACall) {
  // mov x15, x30; bl helper; ret x15; helper: ret
  BareCode code(std::string("\xef\x03\x1e\xaa\x02\x00\x00\x94\xe0\x01\x5f\xd6\xc0\x03\x5f\xd6", 16),
                Machine::kArm64);
  ASSERT_TRUE(code.RuleAt(0));
  EXPECT_EQ(code.RuleAt(4)->return_address, Formula::Value(15));
}

}  // namespace
}  // namespace cairn::test
