#include "unwind/aarch64/decoder.h"

#include <absl/strings/str_split.h>
#include <elf.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <filesystem>

#include "binary/elf_symbols.h"
#include "support/machine.h"
#include "support/programs.h"
#include "unwind/aarch64/architecture.h"
#include "unwind/aarch64/registers.h"
#include "unwind/dwarf/cfi_source.h"
#include "unwind/module/module_rules.h"

namespace cairn::aarch64 {
namespace {

RegisterSet Written(const Instruction& instruction) {
  RegisterSet written = instruction.clobbered;
  for (const Effect& effect : instruction.effects) {
    const bool writes =
        effect.kind != Effect::Kind::kStore && effect.kind != Effect::Kind::kCompare;
    if (writes && effect.target < kPc) written |= Bit(effect.target);
  }
  return written;
}

RegisterSet Named(const std::string& operand) {
  static const RE2 kGeneral("[xw]([0-9]+)");
  int number = 0;
  if (RE2::FullMatch(operand, kGeneral, &number)) return Bit(number);
  return operand == "sp" || operand == "wsp" ? Bit(kSp) : 0;
}

// The general registers that an instruction writes, going by LLVM's text.
RegisterSet WrittenByText(const std::string& text) {
  static const RE2 kWritesBack(R"( \[(\w+)[^\]]*\](!|, ))");
  static const RE2 kOnlyReads("st[^x]*|cm[np]|ccm[np]|tst|[ct]bn?z|br|ret|msr|prf.*|dc|ic|gcsss1");
  const std::vector<std::string> words =
      absl::StrSplit(text, absl::ByAnyChar(" ,"), absl::SkipEmpty());
  const std::string& name = words[0];
  std::string base;
  RegisterSet written = RE2::PartialMatch(text, kWritesBack, &base) ? Named(base) : 0;
  if (name == "bl" || name == "blr") return Bit(kLink);
  if (name == "svc") return Bit(0);
  if (RE2::FullMatch(name, "cpy.+|set[pme]")) {  // These update each operand that has a "!".
    static const RE2 kUpdated(R"((\w+)\]?!)");
    re2::StringPiece rest(text);
    while (RE2::FindAndConsume(&rest, kUpdated, &base)) written |= Named(base);
    return written;
  }
  if (words.size() < 2 || RE2::FullMatch(name, kOnlyReads)) return written;
  if (RE2::FullMatch(name, "swp.*|ld(add|clr|set|eor).*")) return Named(words[2]);
  if (RE2::FullMatch(name, "ld(n|a?x)?p(sw)?")) written |= Named(words[2]);
  return written | Named(words[1]);
}

class Arm64Libc : public test::InFolder {
 protected:
  void SetUp() override {
    SKIP_UNLESS(std::filesystem::exists(test::kArm64Libc), "libc6-arm64-cross");
    image_ = ElfImage::Open(test::kArm64Libc);
  }

  std::unique_ptr<ElfImage> image_;
};

TEST_F(Arm64Libc, DecoderWritesTheRegistersThatLlvmNames) {
  const ModuleRange code = image_->FindSection(".text")->range;
  SKIP_UNLESS(!Disassemble(image_->CodeAt(code.start), code.start).starts_with(".inst"), "libLLVM");
  absl::flat_hash_map<uint32_t, int> seen;
  size_t compared = 0;
  for (ModuleAddress at = code.start; at < code.end; at = at + kInstructionBytes) {
    constexpr int kOfEachKind = 12;
    const auto word = ByteReader(image_->CodeAt(at), "code").Read<uint32_t>();
    const bool has_sp = (word & 0x1f) == kSp || (word >> 5 & 0x1f) == kSp;
    if (++seen[(word & 0xffe0'0c00) | (has_sp ? 1 : 0)] > kOfEachKind || word == 0) continue;
    const std::string text = Disassemble(image_->CodeAt(at), at);
    const std::optional<Instruction> instruction = Decode(image_->CodeAt(at), at);
    ASSERT_TRUE(instruction) << text;
    if (text.starts_with("xpac")) continue;  // A signature is no part of the value.
    EXPECT_EQ(Written(*instruction), WrittenByText(text)) << text;
    ++compared;
  }
  EXPECT_GT(compared, 3000);
}

TEST_F(Arm64Libc, RulesEqualReadelfs) {
  const auto source = OpenEhFrame(*image_);
  const auto text_of = [](const Formula* formula, Register number) {
    if (formula == nullptr || !formula->defined() || *formula == Formula::Value(number))
      return std::string("u");
    return formula->base == kCfa ? fmt::format("c{:+}", formula->offset)
                                 : fmt::format("r{}", formula->base);
  };
  const std::string listing =
      Must({"readelf", "--debug-dump=frames-interp,no-follow-links", test::kArm64Libc});
  test::Words columns;
  ModuleAddress end;
  size_t rows = 0;
  for (const absl::string_view line : absl::StrSplit(listing, '\n')) {
    test::Words words = absl::StrSplit(line, ' ', absl::SkipEmpty());
    std::erase_if(words, [](const std::string& word) { return word.starts_with('('); });
    if (words.size() < 2) continue;
    if (words.size() > 3 && (words[3] == "CIE" || words[3] == "FDE")) {
      end = ModuleAddress(words[3] == "FDE"
                              ? std::stoull(words[5].substr(words[5].find("..") + 2), nullptr, 16)
                              : 0);
    }
    if (words[0] == "LOC") columns = words;
    if (words[0].size() != 16) continue;
    const ModuleAddress address(std::stoull(words[0], nullptr, 16));
    if (address >= end) continue;
    const std::optional<Rule> rule = source->RuleAt({address});
    ASSERT_TRUE(rule) << line;
    ++rows;
    ASSERT_EQ(fmt::format("{}{:+}", Aapcs().register_names[rule->cfa.base], rule->cfa.offset),
              words[1])
        << line;
    for (size_t i = 2; i < words.size(); ++i) {
      const auto name = std::ranges::find(Aapcs().register_names, columns[i]);
      const Register number = name - Aapcs().register_names.begin();
      if (columns[i] != "ra" && name == Aapcs().register_names.end()) continue;
      const std::string ours = columns[i] == "ra" ? text_of(&rule->return_address, kLink)
                                                  : text_of(rule->Find(number), number);
      ASSERT_EQ(ours, words[i] == "s" ? "u" : words[i]) << line << " " << columns[i];
    }
  }
  EXPECT_GT(rows, 10'000);
}

// A stub pushes two words before it jumps to the lazy binder, whose CFI does not count them.
TEST_F(Arm64Libc, LazyBinderOwnsWhatItsStubPushed) {
  const auto loader = ElfImage::Open(
      std::filesystem::path(test::kArm64Libc).replace_filename("ld-linux-aarch64.so.1"));
  ModuleRules rules(*loader, SourceList::Parse("auto"), [] { return nullptr; });
  const std::string_view code = AsText(loader->CodeAt(loader->FindSection(".text")->range.start));
  const size_t push = code.find("\xe8\x27\xb3\xa9");  // stp x8, x9, [sp, -208]!
  ASSERT_NE(push, std::string_view::npos);
  const ModuleAddress address = loader->FindSection(".text")->range.start + push;
  EXPECT_EQ(rules.RuleAt({address - kInstructionBytes})->cfa, Formula::Value(kSp, 16));
  EXPECT_EQ(rules.RuleAt({address})->cfa, Formula::Value(kSp, 16));
  EXPECT_EQ(rules.RuleAt({address + kInstructionBytes})->cfa, Formula::Value(kSp, 16 + 208));
  EXPECT_EQ(rules.RuleAt({address + kInstructionBytes})->return_address, Formula::Load(kCfa, -8));
}

TEST_F(Arm64Libc, FibersStartAtARoutineThatJumpsToExit) {
  ModuleRules rules(*image_, SourceList::Parse("auto"), [] { return nullptr; });
  const std::vector<ElfSymbol> symbols = ReadCodeSymbols(*image_, SHT_DYNSYM);
  const ModuleAddress setcontext =
      std::ranges::find(symbols, "setcontext", &ElfSymbol::name)->address;
  ModuleAddress next = rules.TableFunctionAt(setcontext)->end;
  while (!rules.TableFunctionAt(next)) next = next + kInstructionBytes;
  EXPECT_TRUE(rules.calls().IsFiberStart(next));
  EXPECT_FALSE(
      rules.calls().IsFiberStart(std::ranges::find(symbols, "atoi", &ElfSymbol::name)->address));
}

}  // namespace
}  // namespace cairn::aarch64
