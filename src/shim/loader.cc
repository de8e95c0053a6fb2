#include "shim/loader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "shim/gaps.h"
#include "shim/redirect.h"
#include "shim/runtimes.h"
#include "shim/system.h"

// The first is glibc's, and the second musl's.
#pragma weak _r_debug
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((weak, visibility("default"))) r_debug* _dl_debug_addr;

namespace cairn::heap {
namespace {

// From glibc 2.35 on, each namespace of dlmopen has one.
struct Namespace : r_debug {
  const Namespace* next;

  const Namespace* Next() const { return r_version >= 2 ? next : nullptr; }
};

const Namespace* g_first_namespace;
// The loader's count of the modules that it has ever added, as far as they have been adopted.
uint64_t g_adopted;

bool IsAnyNamespaceIn(int state) {
  for (const Namespace* space = g_first_namespace; space != nullptr; space = space->Next()) {
    if (space->r_state == state) return true;
  }
  return false;
}

bool EnvironmentHas(const char* start) {
  for (char** entry = environ; start != nullptr && entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, start, std::strlen(start)) == 0) return true;
  }
  return false;
}

void NoteRuntimes(const Module& module) {
  for (const Runtime& runtime : kRuntimes) {
    if (module.Find(runtime.symbol) != nullptr && !EnvironmentHas(runtime.switch_to_malloc))
      NoteGap(Gap::kRuntime, runtime.name);
  }
}

struct Announcer {
  void (*announce)(uint64_t, const void*);
  const void* context;
};

// It runs once, inside dl_iterate_phdr, for the lock that guards the lists of all namespaces. New
// modules are at their ends; to adopt an old one again does no harm.
int AdoptUnderLock(dl_phdr_info* info, size_t /*size*/, void* data) {
  const uint64_t count = info->dlpi_adds - std::exchange(g_adopted, info->dlpi_adds);
  if (count == 0) return 1;
  uint64_t top = 0;
  for (const Namespace* space = g_first_namespace; space != nullptr; space = space->Next()) {
    const link_map* map = space->r_map;
    while (map != nullptr && map->l_next != nullptr) map = map->l_next;
    for (uint64_t left = count; left > 0 && map != nullptr; --left, map = map->l_prev) {
      if (map == g_first_namespace->r_map || IsShim(*map)) continue;
      const Module module(*map);
      RedirectDefinitions(module);
      NoteRuntimes(module);
      top = std::max(top, reinterpret_cast<uint64_t>(map->l_ld));
    }
  }
  const auto& announcer = *static_cast<Announcer*>(data);
  announcer.announce(top, announcer.context);
  return 1;
}

}  // namespace

Module::Range g_loader;

const link_map* FirstModule() {
  if (&_r_debug != nullptr) return _r_debug.r_map;
  return &_dl_debug_addr != nullptr ? _dl_debug_addr->r_map : nullptr;
}

bool IsShim(const link_map& map) { return map.l_ld == _DYNAMIC; }

void AdoptFirstModules() {
  const link_map* program = FirstModule();
  if (program == nullptr) return;
  const link_map* shim = nullptr;
  bool is_overtaken = false;
  for (const link_map* map = program; map != nullptr; map = map->l_next, ++g_adopted) {
    const Module module(*map);
    NoteRuntimes(module);
    if (IsShim(*map)) shim = map;
    if (shim != nullptr && module.Find("__errno_location") != nullptr)
      RedirectWrapped(module, Module(*shim));
    // A program calls its own functions directly, so those take probes.
    if (map == program || IsShim(*map) || !RedirectDefinitions(module)) continue;
    if (shim != nullptr || module.Find("malloc") == nullptr) continue;
    is_overtaken = true;
    NoteGap(Gap::kPreloadedAhead, module.path());
  }
  for (const link_map* map = program; map != nullptr; map = map->l_next) {
    if (!IsShim(*map)) RedirectReferences(Module(*map));
  }
  if (&_r_debug == nullptr) return;
  // A program that names _r_debug has a copy of it, which the loader does not keep up.
  const uint64_t record = Module(*program).Entry(DT_DEBUG);
  g_first_namespace = At<Namespace>(record != 0 ? record : reinterpret_cast<uint64_t>(&_r_debug));
  for (const link_map* map = program->l_next; map != nullptr; map = map->l_next) {
    if (map->l_addr != g_first_namespace->r_ldbase) continue;
    g_loader = Module(*map).SegmentAt(g_first_namespace->r_brk);
    if (is_overtaken) RedirectPointersOf(Module(*map));
  }
}

void AdoptNewModules(void (*announce)(uint64_t, const void*), const void* context) {
  Announcer announcer{announce, context};
  if (IsAnyNamespaceIn(r_debug::RT_ADD)) dl_iterate_phdr(AdoptUnderLock, &announcer);
}

bool IsUnloading() { return IsAnyNamespaceIn(r_debug::RT_DELETE); }

}  // namespace cairn::heap
