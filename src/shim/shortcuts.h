#pragma once

#include <cstdint>

// With --heap-sample, nearly all calls are of no interest. The commonest functions pass those on in
// a few instructions, and go to their entry stubs only for the rest.
namespace cairn::heap {

struct Allowance {
  uint64_t bytes;      // So many may be allocated before the thread's sampler must be asked again.
  uint64_t surcharge;  // Each allocation counts for so many more.
};
extern constinit thread_local Allowance t_unsampled __attribute__((visibility("hidden")));

// Lets this process take them, unless they are closed. A forked child must open them again.
void OpenShortcuts();
// For good. A shortcut leaves no mark, so an allocator that calls itself would be counted twice.
void CloseShortcuts();

}  // namespace cairn::heap
