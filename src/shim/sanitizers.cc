// What a program that was built with a sanitizer needs, to behave as it does without the shim.
#include "shim/sanitizers.h"

#include <link.h>

#include "shim/next_function.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
__attribute__((weak, visibility("default"))) void __asan_init();
__attribute__((weak, visibility("default"))) void __lsan_disable();
__attribute__((weak, visibility("default"))) void __lsan_enable();
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
}
// NOLINTEND(readability-identifier-naming)

namespace cairn::heap {
namespace {

using Visitor = int (*)(dl_phdr_info*, size_t, void*);

struct Listing {
  Visitor visit;
  void* context;
  bool of_shim;
};

int VisitIfWanted(dl_phdr_info* module, size_t size, void* context) {
  const auto& listing = *static_cast<const Listing*>(context);
  const bool is_shim = module->dlpi_addr == reinterpret_cast<uint64_t>(&__ehdr_start);
  return is_shim == listing.of_shim ? listing.visit(module, size, listing.context) : 0;
}

__attribute__((noinline)) int ListShimLast(Visitor visit, void* context) {
  Listing listing{visit, context, false};
  if (const int result = Next<dl_iterate_phdr>("dl_iterate_phdr")(VisitIfWanted, &listing))
    return result;
  listing.of_shim = true;
  return Next<dl_iterate_phdr>("dl_iterate_phdr")(VisitIfWanted, &listing);
}

}  // namespace

NoLeak::NoLeak() {
  if (__lsan_disable != nullptr) __lsan_disable();
}

NoLeak::~NoLeak() {
  if (__lsan_enable != nullptr) __lsan_enable();
}

// AddressSanitizer ends the program unless it is the first library, for fear that an earlier one
// keeps calls from it. The shim passes every call on.
// NOLINTNEXTLINE(readability-identifier-naming)
CAIRN_EXPORT int dl_iterate_phdr(Visitor visit, void* context) {
  if (__asan_init != nullptr) return ListShimLast(visit, context);
  return Next<::dl_iterate_phdr>("dl_iterate_phdr")(visit, context);
}

}  // namespace cairn::heap
