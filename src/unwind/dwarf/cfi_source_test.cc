#include "unwind/dwarf/cfi_source.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <random>

#include "base/error.h"
#include "support/programs.h"
#include "symbols/elf_namer.h"
#include "unwind/dwarf/cfi_program.h"
#include "unwind/module/module_rules.h"

namespace cairn {
namespace {

using Operations = std::vector<std::pair<uint8_t, uint64_t>>;

Operations Normalized(const Dwarf_Op* first, size_t count) {
  Operations operations;
  for (const Dwarf_Op& operation : std::span(first, count)) {
    if (operation.atom == DW_OP_bregx) {
      operations.emplace_back(DW_OP_breg0 + operation.number, operation.number2);
    } else if (operation.atom != DW_OP_plus_uconst || operation.number != 0) {
      operations.emplace_back(operation.atom, operation.number);
    }
  }
  return operations;
}

// A formula in the form that libdw gives it.
Operations AsLibdw(const Formula& formula, bool is_cfa) {
  Operations operations;
  if (!formula.defined()) return operations;
  if (!is_cfa && (formula.IsExpression() || formula.base == kCfa)) {
    operations.emplace_back(DW_OP_call_frame_cfa, 0);
  }
  for (ByteReader in(AsBytes(formula.expression), "an expression"); !in.done();) {
    const auto atom = in.Read<uint8_t>();
    uint64_t number = 0;
    if ((atom >= DW_OP_breg0 && atom <= DW_OP_breg31) || atom == DW_OP_consts) number = in.Sleb();
    if (atom == DW_OP_plus_uconst || atom == DW_OP_constu) number = in.Uleb();
    if (atom == DW_OP_const1u) number = in.Read<uint8_t>();
    if (atom == DW_OP_const1s) number = in.Read<int8_t>();
    if (atom == DW_OP_const4s) number = in.Read<int32_t>();
    if (atom != DW_OP_plus_uconst || number != 0) operations.emplace_back(atom, number);
  }
  if (formula.IsExpression()) {
    if (!is_cfa && formula.kind == Formula::Kind::kExpression)
      operations.emplace_back(DW_OP_stack_value, 0);
    return operations;
  }
  if (is_cfa) return {{DW_OP_breg0 + formula.base, formula.offset}};
  if (formula.base != kCfa) return {{DW_OP_regx, formula.base}};
  if (formula.offset != 0) operations.emplace_back(DW_OP_plus_uconst, formula.offset);
  if (formula.kind == Formula::Kind::kValue) operations.emplace_back(DW_OP_stack_value, 0);
  return operations;
}

void ExpectSameAsLibdw(Dwarf_CFI* oracle, ModuleAddress address, const Rule& rule) {
  Dwarf_Frame* frame = nullptr;
  ASSERT_EQ(dwarf_cfi_addrframe(oracle, address.value, &frame), 0);
  const std::unique_ptr<Dwarf_Frame, decltype(&free)> owner(frame, free);
  bool signal_frame = false;
  const int return_column = dwarf_frame_info(frame, nullptr, nullptr, &signal_frame);
  EXPECT_EQ(rule.signal_frame, signal_frame);
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  ASSERT_EQ(dwarf_frame_cfa(frame, &operations, &count), 0);
  ASSERT_EQ(AsLibdw(rule.cfa, true), Normalized(operations, count)) << std::hex << address.value;
  for (int number = 0; number <= return_column; ++number) {
    const Formula* formula = number == return_column ? &rule.return_address : rule.Find(number);
    if (formula == nullptr && number == HostArchitecture().sp) continue;  // Both make it the CFA.
    std::array<Dwarf_Op, 3> room;
    ASSERT_EQ(dwarf_frame_register(frame, number, room.data(), &operations, &count), 0);
    ASSERT_EQ(AsLibdw(formula != nullptr ? *formula : Formula(), false),
              Normalized(operations, count))
        << std::hex << address.value << " register " << number;
  }
}

class CfiOfLibrary : public test::InFolder, public testing::WithParamInterface<std::string> {};

TEST_P(CfiOfLibrary, EqualsLibdwAtEveryRow) {
  const std::string path = Must({"gcc", "-print-file-name=" + GetParam()});
  SKIP_UNLESS(path.starts_with('/'), GetParam());
  const auto image = ElfImage::Open(path.substr(0, path.size() - 1));
  const std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> oracle(dwarf_getcfi_elf(image->elf()),
                                                                    dwarf_cfi_end);
  const Section& section = *image->FindSection(".eh_frame");
  const auto source = OpenEhFrame(*image);
  size_t rows = 0;
  CfiEntries(image->Contents(section), section.range.start, CfiEntries::Format::kEhFrame)
      .ForEachFde([&](uint64_t, const Fde& fde) {
        ModuleAddress covered = fde.range.start;
        RunCfiProgram(fde, HostArchitecture(), fde.range, [&](ModuleRange row, const Rule& rule) {
          ++rows;
          EXPECT_EQ(std::exchange(covered, row.end), row.start);
          ExpectSameAsLibdw(oracle.get(), row.start, rule);
          ExpectSameAsLibdw(oracle.get(), row.end - 1, rule);
        });
        EXPECT_EQ(covered, fde.range.end);
        EXPECT_TRUE(fde.range.empty() || source->FunctionAt(fde.range.start) == fde.range);
      });
  EXPECT_GT(rows, 10'000);
}

INSTANTIATE_TEST_SUITE_P(Debian, CfiOfLibrary,
                         testing::Values("libc.so.6", "libstdc++.so.6", "libcrypto.so"));

using Cfi = test::InFolder;

TEST_F(Cfi, PltExpressionBecomesPlainRowsAndStubsAreNamed) {
  const auto image = ElfImage::Open(Compile({"shapes.c"}, {"-fcf-protection=none", "-Wl,-z,lazy"}));
  const ModuleAddress stub = image->FindSection(".plt")->range.start + 16;
  const auto source = OpenEhFrame(*image);
  EXPECT_EQ(source->RuleAt({stub + 6})->cfa, Formula::Value(HostArchitecture().sp, 8));
  EXPECT_EQ(source->RuleAt({stub + 11})->cfa, Formula::Value(HostArchitecture().sp, 16));
  EXPECT_THAT(ElfNamer(*image, nullptr, {}).Name(stub).lines[0].function,
              testing::EndsWith("@plt"));
}

TEST_F(Cfi, DamagedBinaryIsRefusedOrRead) {
  Compile({"shapes.c"}, {"-g"});
  const std::string clean = Read("program");
  std::mt19937 random(1);
  size_t rules_found = 0;
  for (int round = 0; round < 300; ++round) {
    std::string bytes = round % 4 == 0 ? clean.substr(0, random() % clean.size() + 1) : clean;
    for (int i = 0; i < 60; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      const ElfImage image(MappedFile::CopyOf(AsBytes(bytes)), "damaged");
      if (ArchitectureOf(image.machine()) == nullptr) continue;
      ModuleRules rules(image, SourceList::Auto(), [] { return nullptr; });
      ElfNamer namer(image, nullptr, {});
      for (ModuleAddress at(0x1000); at.value < 0x1800; at = at + 13) {
        rules_found += rules.RuleAt({at}) != nullptr ? 1 : 0;
        namer.Name(at);
      }
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("damaged "));
    }
  }
  EXPECT_GT(rules_found, 0);
}

}  // namespace
}  // namespace cairn
