#pragma once

#define CAIRN_EXPORT extern "C" __attribute__((visibility("default")))

namespace cairn::heap {

// The definition that the shim's own hides, or null. It allocates nothing. It takes the loader's
// lock, which a signal handler or a child of vfork must not, so FindOriginals looks up all of them.
void* FindNext(const char* name);

// Both would otherwise be exported as their argument is, and shared with a second recorder's shim.
template <auto& kFunction>
__attribute__((visibility("hidden"))) decltype(&kFunction) g_next;

template <auto& kFunction>
__attribute__((visibility("hidden"))) auto Next(const char* name) {
  if (g_next<kFunction> == nullptr)
    g_next<kFunction> = reinterpret_cast<decltype(&kFunction)>(FindNext(name));
  return g_next<kFunction>;
}

}  // namespace cairn::heap
