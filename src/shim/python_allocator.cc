#include "shim/python_allocator.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "shim/system.h"

namespace cairn::heap {
namespace {

// A PyMemAllocatorEx is a context and four functions. The runtime has three in a row: one for raw
// memory, and two for the rest.
constexpr size_t kAllocatorWords = 5;
constexpr size_t kSearchedWords = 512;

bool g_was_asked_for_malloc;
std::atomic<size_t> g_last_found;

bool IsMalloc(const char* name) { return name != nullptr && std::strcmp(name, "malloc") == 0; }

// Later, another thread may be changing the environment.
__attribute__((constructor)) void NoteWish() {
  g_was_asked_for_malloc = IsMalloc(getenv("PYTHONMALLOC"));
}

bool AreThreeSameAllocators(const InterpreterOffer& python, size_t index) {
  const uint64_t* words = At<const uint64_t>(python.process.runtime) + index;
  return words[0] == 0 && python.HasCode(words[1]) &&
         std::equal(words, words + 2 * kAllocatorWords, words + kAllocatorWords);
}

}  // namespace

bool KeepsObjectsInMalloc(const InterpreterOffer& python) {
  if (python.name_allocator != 0) return IsMalloc(At<const char*()>(python.name_allocator)());
  // A program that embeds Python may set all three to a pool of its own.
  if (!g_was_asked_for_malloc) return false;
  if (AreThreeSameAllocators(python, g_last_found.load(std::memory_order_relaxed))) return true;
  for (size_t index = 0; index < kSearchedWords; ++index) {
    if (!AreThreeSameAllocators(python, index)) continue;
    g_last_found.store(index, std::memory_order_relaxed);
    return true;
  }
  return false;
}

}  // namespace cairn::heap
