#include "binary/plt.h"

#include <absl/container/flat_hash_map.h>

#include "binary/stub_code.h"

namespace cairn {

bool IsPlt(const Section& section) {
  return section.executable && (section.name.starts_with(".plt") || section.name == ".iplt");
}

std::vector<PltStub> ReadPltStubs(const ElfImage& image) {
  std::vector<PltStub> stubs;
  if (image.machine() == Machine::kOther) return stubs;
  const auto read_stub = image.machine() == Machine::kAmd64 ? x86_64::ReadStub : aarch64::ReadStub;
  std::vector<Relocation> relocations;
  ForEachRelocation(image, [&](const Relocation& relocation) {
    if (relocation.is_jump_slot || !relocation.symbol.empty()) relocations.push_back(relocation);
  });
  absl::flat_hash_map<ModuleAddress, const Relocation*> by_slot;
  std::vector<const Relocation*> jump_slots;
  for (const Relocation& relocation : relocations) {
    if (relocation.is_jump_slot) jump_slots.push_back(&relocation);
    by_slot[relocation.slot] = &relocation;
  }
  for (const std::string_view name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const Section* section = image.FindSection(name);
    if (section == nullptr) continue;
    for (ModuleAddress start = section->range.start; start < section->range.end;) {
      const Bytes code = image.CodeAt(start);
      if (code.empty()) break;
      const StubCode operand = read_stub(code, start);
      const ModuleRange range{start, start + operand.size};
      if (operand.slot && by_slot.contains(*operand.slot)) {
        stubs.push_back({range, *by_slot[*operand.slot]});
      } else if (operand.relocation_index && *operand.relocation_index < jump_slots.size()) {
        stubs.push_back({range, *jump_slots[*operand.relocation_index]});
      }
      start = range.end;
    }
  }
  return stubs;
}

}  // namespace cairn
