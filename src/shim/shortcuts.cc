#include "shim/shortcuts.h"

#include <cstdlib>

#include "shim/loader.h"
#include "shim/originals.h"
#include "shim/process.h"
#include "shim/sampled_blocks.h"
#include "shim/system.h"

// NOLINTBEGIN(readability-identifier-naming): entries.cc has these names.
#pragma GCC visibility push(hidden)
extern "C" decltype(malloc) cairn_stub_malloc;
extern "C" decltype(free) cairn_stub_free;
extern "C" decltype(calloc) cairn_stub_calloc;
extern "C" decltype(realloc) cairn_stub_realloc;
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

namespace cairn::heap {
namespace {

// In the order of CAIRN_SHORTCUT_ALLOCATORS.
enum Shortcut : uint8_t { kMallocHook, kFreeHook, kCallocHook, kReallocHook };

const Callers kNoCallers;
const Callers* g_shortcut_callers = &kNoCallers;
bool g_shortcuts_are_closed;

bool MayTakeShortcut(const void* caller) {
  const Callers& callers = *g_shortcut_callers;
  return reinterpret_cast<uint64_t>(caller) - callers.start < callers.bytes;
}

bool PassUnsampled(uint64_t bytes) {
  const uint64_t size = bytes + t_unsampled.surcharge;
  if (size >= t_unsampled.bytes || size < bytes) return false;
  t_unsampled.bytes -= size;
  return true;
}

bool IsUnsampled(const void* block) { return !MayBeSampled(reinterpret_cast<uint64_t>(block)); }

template <typename Function>
Function* Original(Shortcut hook) {
  return At<Function>(g_hooks[hook].original);
}

}  // namespace

constinit thread_local Allowance t_unsampled = {};

void OpenShortcuts() {
  Callers& callers = g_image->shortcut_callers;
  if (g_shortcuts_are_closed || callers.bytes != 0) return;
  // The loader's calls tell of new libraries. This range wraps around, and holds all other code.
  callers.start = g_loader.end;
  __atomic_store_n(&callers.bytes, g_loader.start - g_loader.end, __ATOMIC_RELEASE);
  g_shortcut_callers = &callers;
}

void CloseShortcuts() {
  g_shortcuts_are_closed = true;
  g_shortcut_callers = &kNoCallers;
}

// Both ways out of each are jumps, so that a stub finds the registers as the caller left them.
#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" void* malloc(size_t bytes) noexcept {
  if (MayTakeShortcut(__builtin_return_address(0)) && PassUnsampled(bytes))
    return Original<decltype(malloc)>(kMallocHook)(bytes);
  return cairn_stub_malloc(bytes);
}

extern "C" void free(void* block) noexcept {
  if (MayTakeShortcut(__builtin_return_address(0)) && IsUnsampled(block))
    return Original<decltype(free)>(kFreeHook)(block);
  cairn_stub_free(block);
}

extern "C" void* calloc(size_t count, size_t each) noexcept {
  if (MayTakeShortcut(__builtin_return_address(0)) && PassUnsampled(count * each))
    return Original<decltype(calloc)>(kCallocHook)(count, each);
  return cairn_stub_calloc(count, each);
}

extern "C" void* realloc(void* block, size_t bytes) noexcept {
  if (MayTakeShortcut(__builtin_return_address(0)) && IsUnsampled(block) && PassUnsampled(bytes))
    return Original<decltype(realloc)>(kReallocHook)(block, bytes);
  return cairn_stub_realloc(block, bytes);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop

}  // namespace cairn::heap
