#include "unwind/dwarf/cfi_entries.h"

#include <dwarf.h>

#include "base/error.h"

namespace cairn {
namespace {

constexpr uint8_t kFormatBits = 0x0f;
constexpr uint8_t kRelativeBits = 0x70;

uint64_t ReadRaw(ByteReader& reader, uint8_t encoding) {
  switch (encoding & kFormatBits) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return reader.Read<uint64_t>();
    case DW_EH_PE_uleb128: return reader.Uleb();
    case DW_EH_PE_sleb128: return reader.Sleb();
    case DW_EH_PE_udata2: return reader.Read<uint16_t>();
    case DW_EH_PE_sdata2: return reader.Read<int16_t>();
    case DW_EH_PE_udata4: return reader.Read<uint32_t>();
    case DW_EH_PE_sdata4: return reader.Read<int32_t>();
    default: reader.Reject("unknown pointer encoding");
  }
}

void ReadAugmentation(std::string_view letters, ByteReader data, Cie& cie) {
  for (const char letter : letters) {
    switch (letter) {
      case 'R': cie.pointer_encoding = data.Read<uint8_t>(); break;
      case 'P': ReadRaw(data, data.Read<uint8_t>()); break;
      case 'L': data.Take(1); break;
      case 'S': cie.signal_frame = true; break;
      case 'B':
      case 'G': break;
      default: return;  // The size of its data is unknown, but the total is known.
    }
  }
}

}  // namespace

uint64_t ReadEncodedPointer(ByteReader& reader, uint8_t encoding, ModuleAddress origin) {
  const ModuleAddress here = origin + reader.offset();
  const uint64_t raw = ReadRaw(reader, encoding);
  switch (encoding & kRelativeBits) {
    case DW_EH_PE_absptr: return raw;
    case DW_EH_PE_pcrel: return here.value + raw;
    case DW_EH_PE_datarel: return origin.value + raw;
    default: reader.Reject("unknown pointer encoding");
  }
}

CfiEntries::Header CfiEntries::ReadHeader(uint64_t offset) const {
  ByteReader reader(bytes_, "the unwind info");
  reader.Seek(offset);
  const auto short_length = reader.Read<uint32_t>();
  const bool is_long = short_length == UINT32_MAX;
  ByteReader body = reader.Slice(is_long ? reader.Read<uint64_t>() : short_length);
  const uint64_t here = body.offset();
  if (format_ == Format::kEhFrame) {
    const auto distance = body.Read<uint32_t>();
    return {body, distance == 0 ? std::nullopt : std::optional(here - distance)};
  }
  const uint64_t id = is_long ? body.Read<uint64_t>() : body.Read<uint32_t>();
  return {body, id == (is_long ? UINT64_MAX : UINT32_MAX) ? std::nullopt : std::optional(id)};
}

Cie CfiEntries::ReadCie(uint64_t offset) {
  if (const auto found = cies_.find(offset); found != cies_.end()) return found->second;
  auto [body, cie_offset] = ReadHeader(offset);
  if (cie_offset) body.Reject("an FDE stands where a CIE should");
  const auto version = body.Read<uint8_t>();
  if (version != 1 && version != 3 && version != 4) body.Reject("unknown CIE version");
  const std::string_view augmentation = body.CString();
  if (version == 4) body.Take(2);  // The sizes of addresses and segment selectors.

  Cie cie;
  cie.code_alignment = body.Uleb();
  cie.data_alignment = body.Sleb();
  cie.return_column = version == 1 ? body.Read<uint8_t>() : body.Uleb();
  cie.has_augmentation_data = augmentation.starts_with('z');
  if (cie.has_augmentation_data) {
    ReadAugmentation(augmentation.substr(1), body.Slice(body.Uleb()), cie);
  } else if (augmentation == "S") {
    cie.signal_frame = true;
  } else if (!augmentation.empty()) {
    body.Reject("unknown CIE augmentation");
  }
  cie.instructions = body.Take(body.remaining());
  return cies_[offset] = cie;
}

Fde CfiEntries::ReadFde(uint64_t offset) {
  auto [body, cie_offset] = ReadHeader(offset);
  if (!cie_offset) body.Reject("a CIE stands where an FDE should");
  Fde fde{.cie = ReadCie(*cie_offset)};
  const ModuleAddress start(ReadEncodedPointer(body, fde.cie.pointer_encoding, address_));
  fde.range = {start, start + ReadRaw(body, fde.cie.pointer_encoding)};
  if (fde.cie.has_augmentation_data) body.Take(body.Uleb());
  fde.instructions_address = address_ + body.offset();
  fde.instructions = body.Take(body.remaining());
  return fde;
}

void CfiEntries::ForEachFde(absl::FunctionRef<void(uint64_t, const Fde&)> visit) {
  for (uint64_t offset = 0, next = 0; offset + sizeof(uint32_t) <= bytes_.size(); offset = next) {
    try {
      // A terminator can stand between the entries of two input files.
      if (ByteReader(bytes_.subspan(offset), "the unwind info").Read<uint32_t>() == 0) {
        next = offset + sizeof(uint32_t);
        continue;
      }
      const Header header = ReadHeader(offset);
      next = header.body.offset() + header.body.remaining();
      if (header.cie_offset) visit(offset, ReadFde(offset));
    } catch (const Error&) {
      if (next == offset) return;
    }
  }
}

}  // namespace cairn
