#pragma once

#include <cstdint>

// With --heap-sample, nearly all calls are of no interest. The commonest functions pass those on in
// a few instructions, and go to their entry stubs only for the rest.
namespace cairn::heap {

// So many bytes may be allocated before the thread's sampler must be asked again.
extern constinit thread_local uint64_t t_unsampled_bytes __attribute__((visibility("hidden")));

// Lets this process take them, unless they are closed. A forked child must open them again.
void OpenShortcuts();
// For good. A shortcut leaves no mark, so an allocator that calls itself would be counted twice.
void CloseShortcuts();

}  // namespace cairn::heap
