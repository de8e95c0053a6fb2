#include "shim/originals.h"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "shim/exec.h"
#include "shim/system.h"

extern "C" const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

namespace cairn::heap {
namespace {

uint64_t g_allocator_start;
uint64_t g_allocator_end;

int NoteAllocator(dl_phdr_info* module, size_t /*size*/, void* /*context*/) {
  for (const ElfW(Phdr)* segment = module->dlpi_phdr;
       segment != module->dlpi_phdr + module->dlpi_phnum; ++segment) {
    const uint64_t start = module->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_LOAD && g_originals[0] - start < segment->p_memsz) {
      g_allocator_start = start;
      g_allocator_end = start + segment->p_memsz;
    }
  }
  return 0;
}

template <typename T>
T* OwnTable(ElfW(Sxword) tag) {
  const auto base = reinterpret_cast<uint64_t>(&__ehdr_start);
  const ElfW(Dyn)* entry = _DYNAMIC;
  while (entry->d_tag != tag) ++entry;
  // Some loaders relocate these entries, and some do not.
  return At<T>(entry->d_un.d_ptr < base ? base + entry->d_un.d_ptr : entry->d_un.d_ptr);
}

// A C program has no operator new, but may load a library that brings its own. The shim stops
// exporting what it has no original for, so that such a library binds as it would have.
void WithdrawExportsWithoutOriginal() {
  auto* symbols = OwnTable<ElfW(Sym)>(DT_SYMTAB);
  const char* names = OwnTable<const char>(DT_STRTAB);
  // The first word of this table is its number of buckets, and the second that of the symbols.
  const uint32_t count = OwnTable<uint32_t>(DT_HASH)[1];
  const uint64_t start = reinterpret_cast<uint64_t>(symbols) & -WholePages(1);
  const uint64_t bytes = reinterpret_cast<uint64_t>(symbols + count) - start;
  if (SystemCall(SYS_mprotect, start, bytes, PROT_READ | PROT_WRITE) != 0) return;
  for (uint32_t hook = 0; hook < kAllocatorCount; ++hook) {
    if (g_originals[hook] != 0 || kAllocators[hook].shape == Shape::kPool) continue;
    for (ElfW(Sym)* symbol = symbols; symbol != symbols + count; ++symbol) {
      if (std::strcmp(names + symbol->st_name, kAllocators[hook].symbol) == 0) symbol->st_value = 0;
    }
  }
  SystemCall(SYS_mprotect, start, bytes, PROT_READ);
}

}  // namespace

uint64_t g_originals[kAllocatorCount];

void FindOriginals() {
  for (uint32_t hook = 0; hook < kAllocatorCount; ++hook) {
    if (kAllocators[hook].shape == Shape::kPool) continue;
    g_originals[hook] = reinterpret_cast<uint64_t>(dlsym(RTLD_NEXT, kAllocators[hook].symbol));
  }
  FindExecFunctions();
  // The first call takes the message of a failed search, and the second frees it.
  if (dlerror() != nullptr) dlerror();
  dl_iterate_phdr(NoteAllocator, nullptr);
  WithdrawExportsWithoutOriginal();
}

bool IsInAllocator(uint64_t address) {
  return address - g_allocator_start < g_allocator_end - g_allocator_start;
}

}  // namespace cairn::heap
