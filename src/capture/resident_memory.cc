#include "capture/resident_memory.h"

#include <malloc.h>
#include <unistd.h>

#include <sstream>

namespace cairn {
namespace {

uint64_t ResidentBytes() {
  uint64_t pages = 0;
  std::istringstream(ReadFile("/proc/self/statm").value_or("")) >> pages >> pages;
  return pages * getpagesize();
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
  malloc_trim(0);
  least_resident_ = ResidentBytes();
  last_time_ = Now();
}

}  // namespace cairn
