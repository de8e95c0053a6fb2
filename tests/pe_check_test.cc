#include "audit/pe_check.h"

#include <random>

#include "base/error.h"
#include "support/windows.h"
#include "unwind/architecture.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Both GNU as and NASM take these.
const Words kFixedFrame = {"mov [rsp+8], rsi",
                           "push rbx",
                           "sub rsp, 0x130",
                           "movaps [rsp+0x20], xmm6",
                           "xor ebx, ebx",
                           "mov [rsp+0x28], rbx",
                           "call rcx",
                           "mov rsi, [rsp+0x140]",
                           "add rsp, 0x130",
                           "pop rbx",
                           "ret"};
const Words kRealigned = {"push rbp",
                          "mov rbp, rsp",
                          "push r15",
                          "and rsp, -32",
                          "sub rsp, 0x40",
                          "movaps [rsp+0x20], xmm7",
                          "call rcx",
                          "lea rsp, [rbp-8]",
                          "pop r15",
                          "pop rbp",
                          "ret"};

class PeChecking : public WindowsTest {
 protected:
  // `before` has text to put before the instruction of each number.
  std::string BuildRelay(const Words& code, const std::map<size_t, std::string>& before = {}) {
    std::string text = ".intel_syntax noprefix\n.globl relay\nrelay:\n";
    for (size_t i = 0; i <= code.size(); ++i) {
      if (before.contains(i)) text += before.at(i);
      if (i < code.size()) text += code[i] + "\n";
    }
    return Build({"backtrace.c", Write("relay.s", text)});
  }

  nlohmann::json Findings() const {
    return nlohmann::json::parse(Cairn({"check", "--json", "program.exe"}).out)["findings"];
  }

  // The finding's directives, by the number of the instruction that they go before.
  std::map<size_t, std::string> Placed(const nlohmann::json& finding) const {
    const auto image = PeImage::Open(Path("program.exe"));
    const auto address_of = [](const std::string& text) {
      return ModuleAddress(std::stoull(text, nullptr, 16));
    };
    std::map<size_t, std::string> placed;
    ModuleAddress at = address_of(finding["start"]);
    size_t number = 0;
    for (const nlohmann::json& directive : finding["directives"]) {
      for (; at < address_of(directive["address"]); ++number)
        at = HostArchitecture().DecodeAt(*image, at)->range.end;
      placed[number] += directive["text"].get<std::string>() + "\n";
    }
    return placed;
  }

  std::string Walk() const { return Run(Wine() + Words{"program.exe"}).out; }
};

TEST_F(PeChecking, ThePrintedFixMendsWindowsOwnWalk) {
  NEEDS_TOOL("wine");
  NEEDS_TOOL("nasm");
  for (const Words& code : {kFixedFrame, kRealigned}) {
    BuildRelay(code);
    EXPECT_EQ(Walk(), "broken");
    ASSERT_EQ(Findings().size(), 1);
    const nlohmann::json finding = Findings()[0];
    EXPECT_EQ(finding["function"], "relay");
    EXPECT_EQ(finding["problem"], "missing");

    BuildRelay(code, Placed(finding));
    EXPECT_EQ(Walk(), "whole");
    EXPECT_EQ(Findings().size(), 0);

    const std::string fix = finding["fix"];
    std::string text = "global relay\nsection .text\nrelay:\n";
    for (const std::string& line : code) text += line + "\n";
    Build({"backtrace.c", Nasm(Write("relay.asm", text + fix.substr(fix.find("relay_end:"))))});
    EXPECT_EQ(Walk(), "whole");
    EXPECT_EQ(Findings().size(), 0);
  }
}

TEST_F(PeChecking, GivesMasm) {
  BuildRelay(kFixedFrame);
  EXPECT_THAT(
      Findings().at(0)["fix"],
      AllOf(HasSubstr("relay PROC FRAME"), HasSubstr(".pushreg rbx"), HasSubstr(".allocstack 304"),
            HasSubstr(".savereg rsi, 320"), HasSubstr(".savexmm128 xmm6, 32"),
            HasSubstr(".endprolog\n"), Not(HasSubstr("must change"))));
}

TEST_F(PeChecking, SaysWhatMustChange) {
  BuildRelay(kRealigned);
  EXPECT_THAT(Findings().at(0)["fix"],
              AllOf(HasSubstr("saves r15, xmm7 where"), HasSubstr(".setframe rbp, 0")));
  BuildRelay(
      {"push rbx", "mov rax, rsp", "and rsp, -32", "mov [rsp], rax", "pop rsp", "pop rbx", "ret"});
  EXPECT_THAT(Findings().at(0)["fix"], HasSubstr("realigns or moves rsp with no frame register"));
  BuildRelay({"push rbx", "1: push rcx", "xor ebx, ebx", "pop rcx", "loop 1b", "pop rbx", "ret"});
  EXPECT_THAT(Findings().at(0)["fix"], HasSubstr("Keep rsp fixed"));
}

TEST_F(PeChecking, FindsAnEntryThatContradictsTheCode) {
  BuildRelay({"push rbx", "sub rsp, 48", "call rcx", "nop", "add rsp, 48", "pop rbx", "ret"},
             {{0, ".seh_proc relay\n"},
              {1, ".seh_pushreg rbx\n"},
              {2, ".seh_stackalloc 32\n.seh_endprologue\n"},
              {7, ".seh_endproc\n"}});
  ASSERT_EQ(Findings().size(), 1);
  EXPECT_EQ(Findings()[0]["problem"], "wrong");
  EXPECT_THAT(Findings()[0]["fix"], HasSubstr(".seh_stackalloc 48"));
}

TEST_F(PeChecking, LeavesAndCompiledCodeAreFine) {
  BuildRelay({"mov rax, rcx", "add rax, rdx", "ret"});
  EXPECT_EQ(Cairn({"check", "program.exe"}).status, 0);
  EXPECT_EQ(Cairn({"check", Build({"work.c"}, {"-s"})}).status, 0);
}

TEST_F(PeChecking, DamageGetsAClearError) {
  BuildRelay(kFixedFrame);
  Must({"x86_64-w64-mingw32-strip", "program.exe"});
  const std::string whole = Read("program.exe");
  const auto error_for = [&](const std::string& bytes) {
    const Outcome outcome = Cairn({"check", Write("bad.exe", bytes)});
    EXPECT_EQ(outcome.status, 3);
    return outcome.err;
  };
  EXPECT_THAT(error_for("MZ"), HasSubstr("bad.exe is not a valid PE file"));
  EXPECT_THAT(error_for(whole.substr(0, whole.size() / 2)), HasSubstr("cut short"));
  EXPECT_THAT(error_for(std::string(whole).replace(whole.find("PE") + 4, 2, "\x64\xaa")),
              HasSubstr("not for x64"));

  const auto image = PeImage::Open(Path("program.exe"));
  const size_t tables = image->FindSection(".pdata")->bytes.data() - image->file_bytes().data();
  std::mt19937 random(1);
  int checked = 0;
  for (int round = 0; round < 40; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 20; ++i)
      bytes[i == 0 ? random() % 1024 : tables + random() % (bytes.size() - tables)] = random();
    try {
      CheckPe(std::make_unique<PeImage>(MappedFile::CopyOf(AsBytes(bytes)), "bad.exe"), {})
          ->CheckAll();
      ++checked;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("bad.exe"));
    }
  }
  EXPECT_GT(checked, 20);
}

}  // namespace
}  // namespace cairn::test
