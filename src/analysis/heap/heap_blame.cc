#include "analysis/heap/heap_blame.h"

#include <algorithm>

#include "analysis/heap/rust_library.h"
#include "analysis/query/function_pattern.h"

namespace cairn {
namespace {

// clang-format off
constexpr std::string_view kAllocatorNames[] = {
    "malloc", "calloc", "realloc", "reallocarray", "memalign", "aligned_alloc", "posix_memalign",
    "valloc", "pvalloc", "mmap", "mmap64", "mremap", "strdup", "strndup", "wcsdup",
    "xmalloc", "xcalloc", "xrealloc", "xstrdup",
    "HeapAlloc", "HeapReAlloc", "RtlAllocateHeap", "RtlReAllocateHeap",
    "_malloc_base", "_calloc_base", "_realloc_base"};
constexpr std::string_view kAllocatorPrefixes[] = {
    "operator new", "std::", "__gnu_cxx::", "__cxa_allocate_", "__libc_malloc", "__libc_calloc",
    "__rust_", "__rdl_", "__rg_",
    "PyMem_", "_PyMem_", "PyObject_Malloc", "PyObject_Calloc", "PyObject_Realloc",
    "_PyObject_Malloc", "_PyObject_Calloc", "_PyObject_Realloc",
    "RtlpAllocateHeap", "RtlpReAllocateHeap", "RtlpLowFragHeap"};
// clang-format on

// The inline functions of cairn/heap.h.
bool ReportsPool(const Symbol& symbol) { return symbol.name.starts_with("cairn_heap_"); }

bool IsKnownAllocator(std::string_view name) {
  return std::ranges::count(kAllocatorNames, name) > 0 || IsInRustLibrary(name) ||
         std::ranges::any_of(kAllocatorPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

HeapBlame::HeapBlame(const Profile& profile, const std::vector<std::string>& allocators) {
  for (const std::string& pattern : allocators) {
    const std::vector<bool> matches = MatchFunctions(profile, pattern);
    for (FunctionId id = 0; id < matches.size(); ++id) {
      if (matches[id]) more_allocators_.insert(profile.NameOf(id));
    }
  }
}

PathId HeapBlame::Blame(const CallPaths& paths, PathId path) const {
  const auto symbol = [&](PathId of) -> const Symbol& {
    return paths.symbols()[paths.nodes()[of].symbol];
  };
  const auto skip = [&](PathId from, auto unwanted) {
    while (from != CallPaths::kEmpty && unwanted(symbol(from))) from = paths.nodes()[from].caller;
    return from;
  };
  if (path != CallPaths::kEmpty && IsInterpreted(symbol(path).role)) return path;
  // The innermost function is the allocator, whatever its name.
  PathId allocator = skip(path, ReportsPool);
  if (allocator == path) {
    allocator = skip(path, [](const Symbol& frame) {
      return frame.role == Role::kInlined || frame.role == Role::kKernel ||
             frame.role == Role::kLabel;
    });
  }
  const PathId caller = skip(paths.nodes()[allocator].caller, [&](const Symbol& frame) {
    return frame.role == Role::kLabel || more_allocators_.contains(frame.name) ||
           (!IsInterpreted(frame.role) && IsKnownAllocator(frame.name));
  });
  return caller != CallPaths::kEmpty ? caller : path;
}

}  // namespace cairn
