#include <absl/strings/str_join.h>

#include <sstream>

#include "binary/pe_symbols.h"
#include "support/windows.h"
#include "unwind/dwarf/dwarf_expression.h"
#include "unwind/pdata/pdata_source.h"
#include "unwind/x86_64/architecture.h"
#include "unwind/x86_64/registers.h"

namespace cairn::test {
namespace {

const Architecture& kWindows = x86_64::Windows();

class Mirror : public Memory {
  std::optional<uint64_t> ReadWord(ProcessAddress address) const override { return address.value; }
};

// In the form that oracle.c prints.
std::vector<int> Unwound(const Rule& rule) {
  Registers registers;
  for (unsigned i = 0; i < 16; ++i) registers.Set(pdata::RegisterOfEncoding(i), i << 20);
  const uint64_t cfa = Evaluate(rule.cfa, registers, Mirror(), std::nullopt).value;
  std::vector<int> values;
  for (unsigned i = 0; i < 16; ++i) {
    const Register number = pdata::RegisterOfEncoding(i);
    const Formula* saved = rule.Find(number);
    values.push_back(number == kWindows.sp ? cfa
                     : saved != nullptr    ? Evaluate(*saved, registers, Mirror(), cfa).value
                                           : i << 20);
  }
  values.push_back(Evaluate(rule.return_address, registers, Mirror(), cfa).value);
  return values;
}

// Wine 8 does not know that an epilogue can end in a jump.
bool LeadsToTailCall(const PeImage& image, ModuleAddress at, ModuleRange function) {
  for (;; at = kWindows.DecodeAt(image, at)->range.end) {
    const std::string text = kWindows.Disassemble(image.CodeAt(at), at);
    if (text.starts_with("jmp"))
      return !function.Contains(kWindows.DecodeAt(image, at)->target - 1);
    if (!text.starts_with("pop") && !text.starts_with("add rsp") && !text.starts_with("lea rsp"))
      return false;
  }
}

ModuleAddress AddressOf(const PeImage& image, std::string_view name) {
  const std::vector<PeSymbol> symbols = ReadCoffSymbols(image);
  return symbols.at(std::ranges::find(symbols, name, &PeSymbol::name) - symbols.begin()).address;
}

using Pdata = WindowsTest;

TEST_F(Pdata, AgreesWithWineAtEveryInstruction) {
  NEEDS_TOOL("wine");
  const auto image = PeImage::Open(Build({"oracle.c", "every_code.s"}));
  pdata::PdataSource source(*image);
  std::vector<uint64_t> addresses;
  size_t tail_calls = 0;
  source.ForEachFunction(image->CodeExtent(), [&](ModuleRange function) {
    if (function.start == AddressOf(*image, "version_two")) return;
    for (ModuleAddress at = function.start; at < function.end;
         at = kWindows.DecodeAt(*image, at).value().range.end) {
      if (LeadsToTailCall(*image, at, function)) {
        ++tail_calls;
      } else {
        addresses.push_back(at.value);
      }
    }
  });
  ASSERT_GT(addresses.size(), 5000);
  EXPECT_LT(tail_calls, addresses.size() / 25);
  Write("addresses", absl::StrJoin(addresses, "\n"));
  std::istringstream answers(Must(Wine() + Words{"program.exe", "program.exe", "addresses"}));
  for (const uint64_t address : addresses) {
    const ModuleAddress at(address);
    std::vector<int> expected(17);
    for (int& value : expected) answers >> value;
    const Rule rule = source.RuleAt({at}).value();
    EXPECT_EQ(Unwound(rule), expected) << std::hex << address;
    source.ForEachRow({at, at + 1}, [&](ModuleRange row, const Rule& in_row) {
      EXPECT_TRUE(!row.Contains(at) || in_row == rule) << std::hex << address;
    });
  }
}

TEST_F(Pdata, VersionTwoListsItsEpilogues) {
  const auto image = PeImage::Open(Build({"oracle.c", "every_code.s"}));
  pdata::PdataSource source(*image);
  const ModuleRange function = source.FunctionAt(AddressOf(*image, "version_two")).value();
  std::vector<int64_t> depths;
  for (ModuleAddress at = function.start; at < function.end;
       at = kWindows.DecodeAt(*image, at)->range.end) {
    depths.push_back(source.RuleAt({at})->cfa.offset);
  }
  EXPECT_THAT(depths, testing::ElementsAre(8, 16, 48, 48, 16, 8));
  EXPECT_EQ(source.StartOf(function.start - 1), AddressOf(*image, "chained"));
}

}  // namespace
}  // namespace cairn::test
