#include "shim/stack_reader.h"

#include "shim/system.h"

namespace cairn::heap {

// The kernel maps nothing else within 128 MB of the initial stack's top. So a stack pointer that is
// nearer lies on that stack, which helps where seccomp forbids asking.
bool StackReader::Extend(uint64_t sp, bool if_refused) {
  constexpr uint64_t kLongestStep = 64 << 20;
  if (sp < floor_ || low_ - sp > kLongestStep) return false;
  for (uint64_t page = sp & -kPageSize; page < low_; page += kPageSize) {
    if (!IsReadable(page, if_refused && top_ - sp <= kLongestStep)) {
      floor_ = page + kPageSize;
      return false;
    }
  }
  low_ = sp & -kPageSize;
  return true;
}

bool StackReader::CanRead(uint64_t address) {
  const uint64_t page = address & -kPageSize;
  if (address - page > kPageSize - sizeof address || page == 0) return false;
  if (page != checked_page_ && !IsReadable(page)) return false;
  checked_page_ = page;
  return true;
}

}  // namespace cairn::heap
