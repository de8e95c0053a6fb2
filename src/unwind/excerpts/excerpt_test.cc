#include <gtest/gtest.h>

#include "support/programs.h"
#include "unwind/excerpts/excerpt_tables.h"
#include "unwind/fast/fast_tables.h"
#include "unwind/fast/native_fast_walker.h"

namespace cairn {
namespace {

using namespace std::string_literals;

class WrittenCode : public Image {
 public:
  static constexpr ModuleAddress kStart{0x10f00};  // So that it crosses a page.

  explicit WrittenCode(const std::string& bytes) {
    segments_.push_back(
        {.range = {kStart, kStart + bytes.size()}, .bytes = AsBytes(bytes), .executable = true});
    rules.emplace(*this, SourceList::Auto(),
                  ModuleRules::Setup{.architecture = &HostArchitecture(), .generated = true});
  }

  std::optional<ModuleRules> rules;
};

class Excerpts : public testing::Test {
 protected:
  static constexpr uint32_t kProcess = 77;
  static constexpr uint64_t kStack = 0x900000;

  void SetUp() override {
    NEEDS_HARDWARE(!HostArchitecture().HasLinkRegister(), "x86-64");
    // The walker needs a space, though no file has code in it.
    fast_->spaces[1] = {.generation = 1, .serial = 1, .mapping_count = 1};
  }

  bool Publish(size_t offset, bool was_guess = false) {
    WrittenCode written(code_);
    const auto excerpt = MakeExcerpt(*written.rules, {{WrittenCode::kStart + offset}, was_guess});
    if (excerpt) published_ = tables_.Publish(kProcess, *excerpt).valid_from;
    return excerpt.has_value();
  }

  // The return address that one step finds; zero if it hands over. Each word holds its own offset.
  uint64_t Step(size_t offset, uint32_t process = kProcess, Nanoseconds time = Now()) {
    std::array<uint64_t, 32> stack{};
    for (size_t i = 0; i < stack.size(); ++i) stack[i] = i * sizeof(uint64_t);
    const StackCopy memory(
        {{ProcessAddress(WrittenCode::kStart.value), AsBytes(code_)},
         {ProcessAddress(kStack), {reinterpret_cast<const uint8_t*>(stack.data()), sizeof stack}}},
        false);
    Registers registers;
    registers.Set(HostArchitecture().pc, WrittenCode::kStart.value + offset);
    registers.Set(HostArchitecture().sp, kStack);
    registers.Set(HostArchitecture().fp, kStack + 0x80);
    walker_.UseExcerpts(*memory_, process, time);
    return walker_.WalkStack(registers, memory, 1, 1) ? UnpackFrame(walker_.last_frame()).pc.value
                                                      : 0;
  }

  std::string code_;
  Nanoseconds published_ = 0;
  std::unique_ptr<cairn_fast_tables> fast_ = std::make_unique<cairn_fast_tables>();
  std::unique_ptr<cairn_excerpt_tables> memory_ = std::make_unique<cairn_excerpt_tables>();
  ExcerptTables tables_{*memory_};
  NativeFastWalker walker_{*fast_};
};

// Nops, and then: add rsp, room; ret
std::string Epilogue(size_t nops, char room) {
  return std::string(nops, '\x90') + "\x48\x83\xc4"s + room + '\xc3';
}

TEST_F(Excerpts, AnEndlessLoopThatAlignsNothingHasARuleIfItUsesItsFrame) {
  // push rbp; mov rbp, rsp; push rax; then, again and again: call rbx; mov rax, [rbp or rdi - 8]
  const auto loop = [](char base) {
    return "\x55\x48\x89\xe5\x50\xff\xd3\x48\x8b"s + base + "\xf8\xeb\xf8";
  };
  code_ = loop('\x47');
  EXPECT_FALSE(Publish(7));
  code_ = loop('\x45');
  ASSERT_TRUE(Publish(7));
  EXPECT_EQ(Step(5), 0x88);
}

TEST_F(Excerpts, HoldOnlyWhileEveryByteIsAsItWas) {
  code_ = Epilogue(1300, 0x28);
  EXPECT_EQ(Step(0), 0U);
  ASSERT_TRUE(Publish(0));
  EXPECT_EQ(Step(0), 0x28U);
  EXPECT_EQ(Step(1200), 0x28U);
  EXPECT_EQ(Step(0, kProcess + 1), 0U);
  EXPECT_EQ(Step(0, kProcess, published_ - 1), 0U);
  for (char& byte : code_) {
    byte ^= 0x10;
    ASSERT_EQ(Step(0), 0U) << &byte - code_.data();
    byte ^= 0x10;
  }
  EXPECT_EQ(Step(0), 0x28U);
}

TEST_F(Excerpts, ReplaceOnlyTheirOwnRowsAndOutliveFullTables) {
  for (int round = 0; round < CAIRN_EXCERPTS + 100; ++round) {
    const Excerpt other{ModuleAddress(0x500000 + round * kPageBytes),
                        {1},
                        {{{ModuleAddress(0x500000 + round * kPageBytes),
                           ModuleAddress(0x500001 + round * kPageBytes)}}}};
    tables_.Publish(kProcess, other);
  }
  code_ = Epilogue(20, 0x18) + std::string(32, '\xcc') + Epilogue(20, 0x38);
  ASSERT_TRUE(Publish(0) && Publish(57));
  code_.replace(57, 25, Epilogue(20, 0x48));
  EXPECT_EQ(Step(57), 0U);
  ASSERT_TRUE(Publish(57));
  EXPECT_EQ(Step(0), 0x18U);
  EXPECT_EQ(Step(57), 0x48U);
}

TEST_F(Excerpts, GuessOnlyWhereTheCodeHasNoRuleAndKeepsItsFramePointer) {
  code_ = Epilogue(4, 0x28);
  EXPECT_FALSE(Publish(0, /*was_guess=*/true));
  code_ = "\x90\x90\x48\x89\xc5\x90\xff\xe0"s;  // nop; nop; mov rbp, rax; nop; jmp rax
  EXPECT_FALSE(Publish(0));
  ASSERT_TRUE(Publish(0, /*was_guess=*/true));
  EXPECT_EQ(Step(1), 0x88U);
  EXPECT_EQ(Step(5), 0U);
}

TEST_F(Excerpts, ALoopWithNoExitGetsItsFrameFromItsPrologue) {
  // push rbp; sub rsp, 0x30; then for ever: call rax; mov ebp, eax
  code_ = std::string(16, '\xf4') + "\x55\x48\x83\xec\x30\xff\xd0\x89\xc5\xeb\xfa"s;
  ASSERT_TRUE(Publish(23));
  EXPECT_EQ(Step(23), 0x38U);
}

}  // namespace
}  // namespace cairn
