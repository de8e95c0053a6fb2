#include "binary/x86_64/plt.h"

#include <absl/container/flat_hash_map.h>

namespace cairn {
namespace {

using namespace std::string_view_literals;

// What a stub says about its function: the slot that it jumps through, or the index of the
// relocation that it asks the dynamic linker for.
struct StubOperand {
  std::optional<ModuleAddress> slot;
  std::optional<uint32_t> relocation_index;
};

StubOperand ReadStub(Bytes code, ModuleAddress address) {
  ByteReader reader(code, "a PLT stub");
  const auto consume = [&](std::string_view opcode) {
    const std::string_view rest = AsText(code.subspan(reader.offset()));
    if (!rest.starts_with(opcode) || rest.size() < opcode.size() + sizeof(int32_t)) return false;
    reader.Take(opcode.size());
    return true;
  };
  consume("\xf3\x0f\x1e\xfa"sv);                             // endbr64
  if (consume("\xff\x25"sv) || consume("\xf2\xff\x25"sv)) {  // [bnd] jmp [rip + slot]
    const int64_t displacement = reader.Read<int32_t>();
    return {.slot = address + reader.offset() + displacement};
  }
  if (consume("h"sv) || consume("\x41\xbb"sv)) {  // push index; mov r11d, index
    return {.relocation_index = reader.Read<uint32_t>()};
  }
  return {};
}

// Stubs take 16 bytes, except for a bare jump padded to 8.
uint64_t StubSize(Bytes code) {
  const std::string_view text = AsText(code);
  const bool is_short =
      text.size() >= 8 && ((text.starts_with("\xff\x25") && text.substr(6, 2) == "\x66\x90") ||
                           (text.starts_with("\xf2\xff\x25") && text[7] == '\x90'));
  return is_short ? 8 : 16;
}

}  // namespace

bool IsPlt(const Section& section) {
  return section.executable && (section.name.starts_with(".plt") || section.name == ".iplt");
}

std::vector<PltStub> ReadPltStubs(const ElfImage& image) {
  std::vector<PltStub> stubs;
  if (image.machine() != Machine::kAmd64) return stubs;
  const std::vector<Relocation> relocations = ReadRelocations(image);
  absl::flat_hash_map<ModuleAddress, const Relocation*> by_slot;
  std::vector<const Relocation*> jump_slots;
  for (const Relocation& relocation : relocations) {
    if (relocation.is_jump_slot) jump_slots.push_back(&relocation);
    if (relocation.is_jump_slot || !relocation.symbol.empty()) {
      by_slot[relocation.slot] = &relocation;
    }
  }
  for (const std::string_view name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const Section* section = image.FindSection(name);
    if (section == nullptr) continue;
    for (ModuleAddress start = section->range.start; start < section->range.end;) {
      const Bytes code = image.CodeAt(start);
      if (code.empty()) break;
      const ModuleRange range{start, start + StubSize(code)};
      const StubOperand operand = ReadStub(code, start);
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
