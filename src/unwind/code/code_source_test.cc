#include "unwind/code/code_source.h"

#include <elf.h>

#include "binary/elf_symbols.h"
#include "support/programs.h"
#include "unwind/module/module_rules.h"

namespace cairn {
namespace {

class DerivedFromCode : public test::InFolder {};

TEST_F(DerivedFromCode, ATailCallLeavesItsTargetItsOwnFrame) {
  const Architecture& architecture = HostArchitecture();
  NEEDS_HARDWARE(!architecture.HasLinkRegister(), "x86-64");
  const auto image = ElfImage::Open(Compile({"x86_64/dropped_arguments.c"}));
  const std::vector<ElfSymbol> symbols = ReadCodeSymbols(*image, SHT_SYMTAB);
  ModuleRules rules(*image, SourceList::Parse("code"), [] { return nullptr; });
  for (const std::string_view name : {"dropper", "tail"}) {
    const auto symbol = std::ranges::find(symbols, name, &ElfSymbol::name);
    ASSERT_NE(symbol, symbols.end());
    const Rule* rule = rules.RuleAt({symbol->address});
    ASSERT_NE(rule, nullptr) << name;
    EXPECT_EQ(rule->cfa, architecture.entry_rule.cfa) << name;
  }
}

}  // namespace
}  // namespace cairn
