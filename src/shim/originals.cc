#include "shim/originals.h"

#include "shim/exec.h"
#include "shim/fault_guard.h"
#include "shim/habits.h"
#include "shim/loader.h"
#include "shim/next_function.h"
#include "shim/seccomp.h"
#include "shim/system.h"

// NOLINTNEXTLINE(readability-identifier-naming): entries.cc has this name.
extern "C" const char cairn_stubs[] __attribute__((visibility("hidden")));

namespace cairn::heap {
namespace {

Module::Range g_allocator;
uint32_t g_hook_count;

uint64_t StubAt(uint32_t hook) {
  return reinterpret_cast<uint64_t>(cairn_stubs) + uint64_t{hook} * kStubBytes;
}

void AddHook(uint16_t allocator, uint64_t original) {
  Hook& hook = g_hooks[g_hook_count++];
  hook = {original, kAllocators[allocator].shape, kAllocators[allocator].skipped, allocator};
  // A size that comes second is read as memalign's is, which keeps malloc's own path short.
  if (hook.shape == Shape::kMalloc && hook.skipped == 1)
    hook = {original, Shape::kMemalign, 0, allocator};
}

// A C program has no operator new, but may load a library that brings its own. The shim stops
// exporting what it has no original for, so that such a library binds as it would have.
void WithdrawExportsWithoutOriginal(const Module& shim) {
  const Module::Unprotected table(shim, shim.symbols());
  for (uint32_t hook = 0; table && hook < kExportedCount; ++hook) {
    if (g_hooks[hook].original != 0 || g_hooks[hook].shape == Shape::kPool) continue;
    shim.Find(kAllocators[hook].symbol)->st_value = 0;
  }
}

}  // namespace

Hook g_hooks[CAIRN_MAX_HOOKS];
int (*g_clock_gettime)(clockid_t, timespec*) = clock_gettime;
const volatile char* g_single_threaded;
int (*g_thread_clock)(pthread_t, clockid_t*);

void FindOriginals() {
  for (uint16_t hook = 0; hook < kExportedCount; ++hook) {
    const Allocator& allocator = kAllocators[hook];
    void* original = allocator.shape != Shape::kPool ? FindNext(allocator.symbol) : nullptr;
    AddHook(hook, reinterpret_cast<uint64_t>(original));
  }
  FindExecFunctions();
  FindHabitFunctions();
  FindSignalFunctions();
  FindSeccompFunctions();
  Next<dl_iterate_phdr>("dl_iterate_phdr");
  g_single_threaded = static_cast<const char*>(FindNext("__libc_single_threaded"));
  g_thread_clock = reinterpret_cast<decltype(g_thread_clock)>(FindNext("pthread_getcpuclockid"));
  for (const link_map* map = FirstModule(); map != nullptr; map = map->l_next) {
    const Module module(*map);
    if (IsShim(*map)) {
      WithdrawExportsWithoutOriginal(module);
    } else if (g_allocator.end == 0 && module.Find("malloc") != nullptr) {
      g_allocator = module.SegmentAt(g_hooks[0].original);
    }
    const Module::Symbol* clock = module.Find("clock_gettime");
    if (clock != nullptr && ELF64_ST_TYPE(clock->st_info) == STT_FUNC &&
        module.Find("__errno_location") != nullptr) {
      g_clock_gettime = At<int(clockid_t, timespec*)>(module.bias() + clock->st_value);
    }
  }
}

bool IsInAllocator(uint64_t address) { return g_allocator.Contains(address); }

uint64_t StubFor(uint16_t allocator, uint64_t original) {
  uint32_t hook = 0;
  while (hook < g_hook_count &&
         (g_hooks[hook].allocator != allocator || g_hooks[hook].original != original)) {
    ++hook;
  }
  if (hook == CAIRN_MAX_HOOKS) return 0;
  if (hook == g_hook_count) AddHook(allocator, original);
  return StubAt(hook);
}

bool IsStub(uint64_t address) { return address >= StubAt(0) && address < StubAt(CAIRN_MAX_HOOKS); }

uint32_t HookCount() { return g_hook_count; }

}  // namespace cairn::heap
