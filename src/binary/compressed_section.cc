#include "binary/compressed_section.h"

#include <endian.h>
#include <gelf.h>
#include <libdeflate.h>
#include <zstd.h>

#include <memory>

#include "base/error.h"

namespace cairn {
namespace {

// Far above the largest real debug section; a few bytes can claim any size.
constexpr uint64_t kMaxSectionBytes = uint64_t{8} << 30;
constexpr uint32_t kZstdMethod = 2;  // ELFCOMPRESS_ZSTD, which older headers lack.

MappedFile Unpack(uint32_t method, Bytes packed, uint64_t size) {
  if (size == 0 || size > kMaxSectionBytes) return {};
  MappedFile room;
  try {
    room = MappedFile::Zeros(size);
  } catch (const Error&) {
    return {};
  }
  size_t written = 0;
  if (method == kZstdMethod) {
    written = ZSTD_decompress(room.data(), size, packed.data(), packed.size());
  } else if (method == ELFCOMPRESS_ZLIB) {
    // It takes a third of zlib's time, and most recordings name a frame from libc's debug file.
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> state(
        libdeflate_alloc_decompressor(), &libdeflate_free_decompressor);
    if (!state || libdeflate_zlib_decompress(state.get(), packed.data(), packed.size(), room.data(),
                                             size, &written) != LIBDEFLATE_SUCCESS) {
      return {};
    }
  }
  return written == size ? std::move(room) : MappedFile();
}

}  // namespace

MappedFile DecompressSection(Elf* elf, Elf_Scn* section, Bytes stored) {
  if (GElf_Chdr header; gelf_getchdr(section, &header) != nullptr) {
    const size_t header_bytes = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    return Unpack(header.ch_type, stored.subspan(std::min(header_bytes, stored.size())),
                  header.ch_size);
  }
  constexpr std::string_view kMark = "ZLIB";
  if (!AsText(stored).starts_with(kMark) || stored.size() < kMark.size() + sizeof(uint64_t)) {
    return MappedFile::CopyOf(stored);  // Such a section is left plain if it would not shrink.
  }
  ByteReader in(stored.subspan(kMark.size()), "a compressed section");
  const uint64_t size = be64toh(in.Read<uint64_t>());
  return Unpack(ELFCOMPRESS_ZLIB, in.Take(in.remaining()), size);
}

}  // namespace cairn
