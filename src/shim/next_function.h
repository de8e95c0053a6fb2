#pragma once

#include <dlfcn.h>

#define CAIRN_EXPORT extern "C" __attribute__((visibility("default")))

namespace cairn::heap {

// The definition that the shim's own hides. The first call takes the loader's lock, which a signal
// handler or a child of vfork must not, so FindOriginals makes it.
template <auto& kFunction>
auto Next(const char* name) {
  static decltype(&kFunction) next;
  if (next == nullptr) next = reinterpret_cast<decltype(&kFunction)>(dlsym(RTLD_NEXT, name));
  return next;
}

}  // namespace cairn::heap
