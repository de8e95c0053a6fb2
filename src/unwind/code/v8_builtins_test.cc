#include "unwind/code/v8_builtins.h"

#include <absl/container/flat_hash_set.h>
#include <elf.h>

#include <algorithm>

#include "binary/elf_symbols.h"
#include "support/programs.h"

namespace cairn::code {
namespace {

class V8Builtins : public test::InFolder, public testing::WithParamInterface<const char*> {};

INSTANTIATE_TEST_SUITE_P(Nodes, V8Builtins, testing::Values("node-18", "node-22"));

TEST_P(V8Builtins, AreThoseThatTheSymbolsName) {
  NEEDS_HARDWARE(!HostArchitecture().HasLinkRegister(), "x86-64");
  NEEDS_TOOL(GetParam());
  const auto image = ElfImage::Open(Must(
      {"sh", "-c", R"sh(ldd "$(realpath "$(command -v "$0")")" | awk '/libnode/ { printf $3 }')sh",
       GetParam()}));
  std::vector<ModuleAddress> named;
  for (const ElfSymbol& symbol : ReadCodeSymbols(*image, SHT_SYMTAB)) {
    if (symbol.name.starts_with("Builtins_")) named.push_back(symbol.address);
  }
  std::ranges::sort(named);
  absl::flat_hash_set<ModuleAddress> found;
  for (const ModuleAddress start : FindV8Builtins(*image, HostArchitecture())) {
    found.insert(start);
    EXPECT_TRUE(std::ranges::binary_search(named, start)) << std::hex << start.value;
  }
  EXPECT_GT(found.size(), named.size() * 99 / 100);
}

}  // namespace
}  // namespace cairn::code
