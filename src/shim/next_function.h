#pragma once

#define CAIRN_EXPORT extern "C" __attribute__((visibility("default")))

namespace cairn::heap {

// The definition that the shim's own hides, or null. It allocates nothing. It takes the loader's
// lock, which a signal handler or a child of vfork must not, so FindOriginals looks up all of them.
void* FindNext(const char* name);

template <auto& kFunction>
decltype(&kFunction) g_next;

template <auto& kFunction>
auto Next(const char* name) {
  if (g_next<kFunction> == nullptr)
    g_next<kFunction> = reinterpret_cast<decltype(&kFunction)>(FindNext(name));
  return g_next<kFunction>;
}

}  // namespace cairn::heap
