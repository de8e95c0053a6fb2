// The tables of an ELF file (CFI, SFrame and Go's), and the evaluation of their rules.
#include "base/error.h"
#include "unwind/dwarf/dwarf_expression.h"
#include "unwind/fast/compact_rule.h"
#include "unwind/module/module_rules.h"

namespace cairn {
namespace {

class EveryWordIsItsAddress : public Memory {
 public:
  std::optional<uint64_t> ReadWord(ProcessAddress address) const override { return address.value; }
};

void ReadAllRules(const ElfImage& image) {
  constexpr uint64_t kMostBytes = 64 << 10;
  ModuleRules rules(image, SourceList::Parse("sframe,go,cfi"), [] { return nullptr; });
  Registers registers;
  for (Register number = 0; number < kMaxRegisters; ++number)
    registers.Set(number, number * kPageBytes);
  const ModuleAddress start = image.CodeExtent().start;
  rules.ForEachRow({start, start + kMostBytes}, [&](ModuleRange row, const Rule& rule) {
    Compact(rule, rules.architecture());
    const uint64_t cfa = Evaluate(rule.cfa, registers, EveryWordIsItsAddress(), std::nullopt).value;
    Evaluate(rule.return_address, registers, EveryWordIsItsAddress(), cfa);
    rules.FunctionAt(row.start);
  });
  rules.RuleAt({start + kPageBytes / 16});
}

}  // namespace
}  // namespace cairn

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const cairn::ElfImage image(cairn::MappedFile::CopyOf({data, size}), "input");
    if (cairn::ArchitectureOf(image.machine()) != nullptr) cairn::ReadAllRules(image);
  } catch (const cairn::Error&) {
    return 0;
  }
  return 0;
}
