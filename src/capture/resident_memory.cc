#include "capture/resident_memory.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <sstream>

namespace cairn {
namespace {

uint64_t ResidentBytes() {
  uint64_t pages = 0;
  std::istringstream(ReadFile("/proc/self/statm").value_or("")) >> pages >> pages;
  return pages * getpagesize();
}

// Most of the code and data that loading BPF or a library has touched is never needed again.
int UnmapReadOnlyPages(dl_phdr_info* object, size_t /*size*/, void* /*unused*/) {
  const size_t page = getpagesize();
  for (const ElfW(Phdr) & header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const uintptr_t start = (object->dlpi_addr + header.p_vaddr + page - 1) / page * page;
    const uintptr_t end = (object->dlpi_addr + header.p_vaddr + header.p_filesz) / page * page;
    if (header.p_type == PT_LOAD && (header.p_flags & PF_W) == 0 && start < end)
      madvise(std::bit_cast<void*>(start), end - start, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

void ShareOneHeap() {
  // The columns of each part of a recording are freed, and soon needed again.
  constexpr int kLargestReused = 4 << 20;
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, kLargestReused);
  mallopt(M_TRIM_THRESHOLD, 4 * kLargestReused);
}

// What is given back must be faulted in again if it is still in use, so this waits until it pays.
void MemoryShedder::ShedIfDue(const BinaryCatalog& binaries) {
  const uint64_t resident = ResidentBytes();
  least_resident_ = std::min(least_resident_, resident);
  if (resident - least_resident_ < most_growth_ && Now() - last_time_ < longest_wait_) return;
  binaries.ForEach([](const Binary& binary) { binary.ShedPages(); });
  if (Now() >= next_own_code_) {
    next_own_code_ = Now() + longest_wait_;
    dl_iterate_phdr(UnmapReadOnlyPages, nullptr);
  }
  malloc_trim(0);
  least_resident_ = ResidentBytes();
  last_time_ = Now();
}

}  // namespace cairn
