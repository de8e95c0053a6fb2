#include "unwind/code/v8_builtins.h"

#include <algorithm>
#include <utility>

#include "binary/elf_symbols.h"

namespace cairn::code {
namespace {

ModuleAddress PointerAt(ModuleAddress slot, const ElfImage& image) {
  ByteReader bytes(image.BytesAt(slot), "a pointer");
  ModuleAddress target(bytes.remaining() >= sizeof(uint64_t) ? bytes.Read<uint64_t>() : 0);
  ForEachRelocation(image, [&](const Relocation& relocation) {
    if (relocation.slot == slot) target = relocation.target;
  });
  return target;
}

// The address that an exported function does nothing but return, or fetch and return.
std::optional<ModuleAddress> ReturnedBy(std::string_view name, const ElfImage& image,
                                        const Architecture& architecture) {
  constexpr uint64_t kMostBytes = 32;
  const std::optional<ModuleRange> function = FindExport(image, name);
  if (!function || function->size() > kMostBytes) return std::nullopt;
  std::optional<ModuleAddress> address;
  for (ModuleAddress at = function->start; at < function->end;) {
    const std::optional<Instruction> instruction = architecture.DecodeAt(image, at);
    if (!instruction || instruction->flow != Flow::kNext) break;
    if (instruction->reference.value != 0) address = instruction->reference;
    for (const Effect& effect : instruction->effects) {
      if (effect.kind == Effect::Kind::kConstant) address = ModuleAddress(effect.offset);
      if (effect.kind == Effect::Kind::kLoad && address) address = PointerAt(*address, image);
    }
    at = instruction->range.end;
  }
  return address;
}

}  // namespace

// Their data starts with a table of their places, among other fields that differ between versions.
// So two words there are taken for an offset and a length only if padding lies on both sides.
std::vector<ModuleAddress> FindV8Builtins(const ElfImage& image, const Architecture& architecture) {
  constexpr size_t kMostTableBytes = 96 << 10;
  constexpr uint32_t kAlignment = 64;
  constexpr std::string_view kPadding = "\xcc\xcc\xcc\xcc";
  const auto code = ReturnedBy("_ZN2v88internal23DefaultEmbeddedBlobCodeEv", image, architecture);
  const auto data = ReturnedBy("_ZN2v88internal23DefaultEmbeddedBlobDataEv", image, architecture);
  if (!code || !data) return {};
  const Bytes bytes = image.BytesAt(*data);
  ByteReader table(bytes.first(std::min(bytes.size(), kMostTableBytes)), "V8's builtins");
  std::vector<ModuleAddress> starts;
  const auto is_padding = [&](ModuleAddress at) {
    return AsText(image.CodeAt(at)).starts_with(kPadding);
  };
  for (uint32_t length = 1; table.remaining() >= sizeof length;) {
    const uint32_t offset = std::exchange(length, table.Read<uint32_t>());
    const ModuleAddress start = *code + offset;
    if (offset % kAlignment == 0 && length > 0 && is_padding(start - kPadding.size()) &&
        !is_padding(start) && is_padding(start + length))
      starts.push_back(start);
  }
  return starts;
}

}  // namespace cairn::code
