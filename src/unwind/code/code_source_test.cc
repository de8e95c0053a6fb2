#include "unwind/code/code_source.h"

#include <elf.h>

#include "binary/elf_symbols.h"
#include "support/programs.h"
#include "unwind/module/module_rules.h"

namespace cairn {
namespace {

class DerivedFromCode : public test::InFolder {
 protected:
  void SetUp() override {
    NEEDS_HARDWARE(!HostArchitecture().HasLinkRegister(), "x86-64");
    image_ = ElfImage::Open(Compile({"x86_64/dropped_arguments.c"}));
    rules_.emplace(*image_, SourceList::Parse("code"), [] { return nullptr; });
  }

  // Undefined if the symbol has no rule.
  Formula CfaAt(std::string_view name) {
    for (const ElfSymbol& symbol : ReadCodeSymbols(*image_, SHT_SYMTAB)) {
      const Rule* rule = symbol.name == name ? rules_->RuleAt({symbol.address}) : nullptr;
      if (rule != nullptr) return rule->cfa;
    }
    return {};
  }

  std::unique_ptr<ElfImage> image_;
  std::optional<ModuleRules> rules_;
};

TEST_F(DerivedFromCode, ATailCallLeavesItsTargetItsOwnFrame) {
  EXPECT_EQ(CfaAt("dropper"), HostArchitecture().entry_rule.cfa);
  EXPECT_EQ(CfaAt("tail"), HostArchitecture().entry_rule.cfa);
}

TEST_F(DerivedFromCode, TheWayOutShowsAFrameThatTheWayInHasLost) {
  EXPECT_EQ(CfaAt("way_out"), Formula::Value(HostArchitecture().sp, 24));
}

}  // namespace
}  // namespace cairn
