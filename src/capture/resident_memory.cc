#include "capture/resident_memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

namespace cairn {
namespace {

// The first and last pages stay, since libelf may have written to headers in them.
void UnmapInnerPages(Bytes bytes) {
  constexpr size_t kLeastWorthwhile = 256 << 10;
  if (bytes.size() < kLeastWorthwhile) return;
  const size_t page = getpagesize();
  bytes = bytes.subspan(page - reinterpret_cast<uintptr_t>(bytes.data()) % page);
  madvise(const_cast<uint8_t*>(bytes.data()), bytes.size() / page * page, MADV_DONTNEED);
}

}  // namespace

void ShedResidentMemory(const BinaryCatalog& binaries) {
  binaries.ForEach([](const Binary& binary) {
    const auto* image = dynamic_cast<const ElfImage*>(binary.image());
    if (image == nullptr || binary.identity().kind != ModuleKind::kFile) return;
    for (const Segment& segment : image->segments()) UnmapInnerPages(segment.bytes);
  });
  malloc_trim(0);
}

}  // namespace cairn
