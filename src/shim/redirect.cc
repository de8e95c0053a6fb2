#include "shim/redirect.h"

#include <bitset>
#include <cstring>

#include "shim/gaps.h"
#include "shim/next_function.h"
#include "shim/originals.h"
#include "shim/system.h"

namespace cairn::heap {
namespace {

// A large program has tens of thousands of references, and this rules out most at once.
std::bitset<4096> g_may_be_redirected;

size_t BitOf(uint64_t function) { return function / 16 % g_may_be_redirected.size(); }

bool Redirect(const Module& module, Module::Symbol& symbol, uint16_t allocator) {
  const uint64_t original = module.bias() + symbol.st_value;
  if (IsStub(original) || symbol.st_value == 0) return true;
  if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT;
  const uint64_t stub = StubFor(allocator, original);
  if (stub == 0) return false;
  g_may_be_redirected[BitOf(original)] = true;
  __atomic_store_n(&symbol.st_value, stub - module.bias(), __ATOMIC_RELEASE);
  return true;
}

// Any name will do if it is null.
void RedirectWord(const Module& module, uint64_t address, const char* name) {
  const uint64_t function = WordAt(address);
  if (function == 0 || !g_may_be_redirected[BitOf(function)]) return;
  for (const Hook& hook : std::span(g_hooks, HookCount())) {
    if (hook.original != function ||
        (name != nullptr && std::strcmp(name, kAllocators[hook.allocator].symbol) != 0)) {
      continue;
    }
    if (const Module::Unprotected place{module, At<void>(address)}) {
      *At<uint64_t>(address) = StubFor(hook.allocator, function);
    } else {
      NoteGap(Gap::kNotRedirected, module.path());
    }
    return;
  }
}

}  // namespace

bool RedirectDefinitions(const Module& module) {
  std::bitset<kFamilies> families;
  for (uint32_t family = 0; family < kFamilies; ++family)
    families[family] = module.Find(kFamilyMarks[family]) != nullptr;
  if (families.none()) return false;
  const Module::Unprotected table(module, module.symbols());
  bool is_whole = static_cast<bool>(table);
  for (uint16_t index = 0; is_whole && index < kAllocatorCount; ++index) {
    const Allocator& allocator = kAllocators[index];
    if (!families[static_cast<size_t>(allocator.family)] || allocator.shape == Shape::kPool)
      continue;
    for (Module::Symbol* symbol = module.Find(allocator.symbol); symbol != nullptr;
         symbol = module.Find(allocator.symbol, symbol)) {
      is_whole &= Redirect(module, *symbol, index);
    }
  }
  if (!is_whole) NoteGap(Gap::kNotRedirected, module.path());
  return true;
}

void RedirectWrapped(const Module& library, const Module& shim) {
  const Module::Unprotected table(library, library.symbols());
  for (const char* name : {"syscall",     "prctl",        "sigaltstack",     "pthread_setname_np",
                           "execve",      "execvpe",      "fexecve",         "execv",
                           "execvp",      "execl",        "execle",          "execlp",
                           "posix_spawn", "posix_spawnp", "system",          "popen",
                           "sigaction",   "signal",       "__sysv_signal",   "sysv_signal",
                           "bsd_signal",  "sigprocmask",  "pthread_sigmask", "sighold",
                           "sigblock",    "sigsetmask",   "sigignore",       "sigset"}) {
    // If another library's wrapper comes next, that would find the shim's again, and loop.
    const auto next = reinterpret_cast<uint64_t>(FindNext(name));
    for (Module::Symbol* symbol = library.Find(name); table && symbol != nullptr;
         symbol = library.Find(name, symbol)) {
      if (library.bias() + symbol->st_value == next)
        symbol->st_value = shim.bias() + shim.Find(name)->st_value - library.bias();
    }
  }
}

void RedirectReferences(const Module& module) {
  for (const bool of_plt : {false, true}) {
    for (const ElfW(Rela) & relocation : module.Relocations(of_plt)) {
      const uint64_t symbol = ELF64_R_SYM(relocation.r_info);
      if (symbol == 0 || relocation.r_offset % sizeof(uint64_t) != 0) continue;
      RedirectWord(module, module.bias() + relocation.r_offset,
                   module.NameOf(module.symbols()[symbol]));
    }
  }
}

void RedirectPointersOf(const Module& loader) {
  const auto [start, end] = loader.ReadOnlyAfterRelocation();
  for (uint64_t at = start & -sizeof at; at < end; at += sizeof at)
    RedirectWord(loader, at, nullptr);
}

}  // namespace cairn::heap
