#include "symbols/mini_debug_info.h"

#include <lzma.h>

#include "base/error.h"

namespace cairn {

std::unique_ptr<ElfImage> OpenMiniDebugInfo(const ElfImage& image) {
  constexpr size_t kMaxBytes = 256 << 20;
  const Section* section = image.FindSection(".gnu_debugdata");
  if (section == nullptr) return nullptr;
  const Bytes packed = image.Contents(*section);
  try {
    // Only the pages that are written take memory.
    const MappedFile room = MappedFile::Zeros(kMaxBytes);
    uint64_t memory_limit = kMaxBytes;
    size_t read = 0;
    size_t written = 0;
    if (lzma_stream_buffer_decode(&memory_limit, 0, nullptr, packed.data(), &read, packed.size(),
                                  room.data(), &written, kMaxBytes) != LZMA_OK) {
      return nullptr;
    }
    return std::make_unique<ElfImage>(MappedFile::CopyOf(room.bytes().first(written)),
                                      image.path());
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace cairn
