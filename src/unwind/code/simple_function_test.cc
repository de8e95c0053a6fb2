#include "unwind/code/simple_function.h"

#include <random>

#include "support/bare_code.h"
#include "support/programs.h"
#include "unwind/module/module_rules.h"

namespace cairn {
namespace {

class SimpleFunctions : public test::InFolder, public testing::WithParamInterface<const char*> {};

INSTANTIATE_TEST_SUITE_P(Compilers, SimpleFunctions, testing::Values("g++", "clang++-19"),
                         [](const auto& parameter) {
                           return parameter.index == 0 ? "gcc" : "clang";
                         });

// The program keeps frame pointers, and the libraries that are linked into it do not. Its unwind
// info is the oracle for rules that come from the code alone, in a random order.
TEST_P(SimpleFunctions, AgreeWithTheCompilersUnwindInfo) {
  const Architecture& architecture = HostArchitecture();
  NEEDS_HARDWARE(!architecture.HasLinkRegister(), "x86-64");
  NEEDS_TOOL(GetParam());
  const auto image = ElfImage::Open(Compile({"patterns.cpp"},
                                            {"-fno-omit-frame-pointer", "-static-libstdc++", "-s"},
                                            "program", GetParam()));
  const auto no_file = [] { return nullptr; };
  ModuleRules stated(*image, SourceList::Parse("cfi"), no_file);
  ModuleRules derived(*image, SourceList::Parse("code"), no_file);
  std::vector<ModuleAddress> places;
  stated.tables().ForEachFunction(image->FindSection(".text")->range, [&](ModuleRange function) {
    for (ModuleAddress at = function.start; at < function.end;) {
      const Instruction instruction = architecture.DecodeAt(*image, at).value();
      if (!instruction.is_padding) places.push_back(at);
      at = instruction.range.end;
    }
  });
  std::shuffle(places.begin(), places.end(), std::mt19937(1));  // NOLINT(cert-msc51-cpp)
  places.resize(std::min<size_t>(places.size(), 4000));

  const Rule framed = code::RuleOfPhase(code::FramePhase::kFramed, architecture);
  const Rule bare = code::RuleOfPhase(code::FramePhase::kBare, architecture);
  size_t framed_places = 0;
  for (const ModuleAddress at : places) {
    const Rule* rule = derived.RuleAt({at});
    const Rule& truth = *stated.RuleAt({at});
    if (rule == nullptr || truth.IsRoot()) continue;
    if (*rule == framed) ++framed_places;
    if (*rule == framed || *rule == bare) {
      EXPECT_EQ(rule->cfa, truth.cfa) << std::hex << at.value;
    }
  }
  EXPECT_GT(framed_places, 50U);
}

TEST(SimpleFunction, ACallThatNeverReturnsDoesNotLendItsFrameToTheNextFunction) {
  using namespace std::string_literals;
  // push rbp; mov rbp, rsp; call rax; and nops
  const std::string first = "\x55\x48\x89\xe5\xff\xd0"s + std::string(10, '\x90');
  const std::string rest(64, '\xcc');
  const auto end_of = [&](const std::string& next) {
    const test::BareCode image(first + next + rest, Machine::kAmd64);
    const code::ModuleCode code(image, *ArchitectureOf(Machine::kAmd64), {});
    const ModuleAddress start = test::BareCode::kStart;
    return FollowSimpleFunction(code, start, image.CodeExtent(), code::FramePhase::kBare, {})
               .value()
               .end -
           start;
  };
  EXPECT_EQ(end_of("\x48\xff\xc0\xe9\x00\xf0\xff\xff"s), 6U);  // inc rax; jmp far back
  EXPECT_EQ(end_of("\xff\xe0"), 6U);                           // jmp rax
  EXPECT_EQ(end_of("\x5d\xc3"), 18U);                          // pop rbp; ret
}

}  // namespace
}  // namespace cairn
