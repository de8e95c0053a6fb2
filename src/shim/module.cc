#include "shim/module.h"

#include <sys/auxv.h>

#include <cstring>

#include "shim/system.h"

namespace cairn::heap {
namespace {

uint32_t GnuHash(const char* name) {
  uint32_t hash = 5381;
  for (; *name != 0; ++name) hash = hash * 33 + static_cast<uint8_t>(*name);
  return hash;
}

uint32_t OldHash(const char* name) {
  uint32_t hash = 0;
  for (; *name != 0; ++name) {
    hash = hash * 16 + static_cast<uint8_t>(*name);
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

}  // namespace

template <typename T>
T* Module::Table(int64_t tag) const {
  const uint64_t value = Entry(tag);
  // Some loaders relocate these entries, and some do not.
  return At<T>(value != 0 && value < bias() ? bias() + value : value);
}

Module::Module(const link_map& map)
    : map_(map),
      symbols_(Table<Symbol>(DT_SYMTAB)),
      names_(Table<const char>(DT_STRTAB)),
      gnu_hash_(Table<const uint32_t>(DT_GNU_HASH)),
      old_hash_(Table<const uint32_t>(DT_HASH)) {}

uint64_t Module::Entry(int64_t tag) const {
  for (const ElfW(Dyn)* entry = map_.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

bool Module::Defines(uint32_t index, const char* name) const {
  return symbols_[index].st_shndx != SHN_UNDEF && std::strcmp(NameOf(symbols_[index]), name) == 0;
}

Module::Symbol* Module::Find(const char* name, const Symbol* after) const {
  const auto is_next = [&](uint32_t index) {
    if (after == nullptr) return Defines(index, name);
    if (after == symbols_ + index) after = nullptr;
    return false;
  };
  if (gnu_hash_ != nullptr && gnu_hash_[0] != 0) {
    // The number of buckets, the first symbol in any, and the 64-bit words of a Bloom filter.
    const uint32_t* buckets = gnu_hash_ + 4 + size_t{2} * gnu_hash_[2];
    const uint32_t* hashes = buckets + gnu_hash_[0];
    const uint32_t hash = GnuHash(name);
    for (uint32_t index = buckets[hash % gnu_hash_[0]]; index != 0; ++index) {
      const uint32_t stored = hashes[index - gnu_hash_[1]];  // Its lowest bit ends the bucket.
      if ((stored | 1) == (hash | 1) && is_next(index)) return symbols_ + index;
      if ((stored & 1) != 0) break;
    }
  } else if (old_hash_ != nullptr && old_hash_[0] != 0) {
    const uint32_t* buckets = old_hash_ + 2;
    const uint32_t* links = buckets + old_hash_[0];
    for (uint32_t index = buckets[OldHash(name) % old_hash_[0]]; index != 0; index = links[index]) {
      if (is_next(index)) return symbols_ + index;
    }
  }
  return nullptr;
}

std::span<const ElfW(Rela)> Module::Relocations(bool of_plt) const {
  const auto* first = Table<const ElfW(Rela)>(of_plt ? DT_JMPREL : DT_RELA);
  const size_t count = Entry(of_plt ? DT_PLTRELSZ : DT_RELASZ) / sizeof *first;
  const size_t relative = of_plt ? 0 : Entry(DT_RELACOUNT);
  if (first == nullptr || relative >= count) return {};
  return {first + relative, count - relative};
}

// The loader's public record of a module lacks them. A library nearly always starts at its bias,
// with its ELF header.
std::span<const Module::Header> Module::Headers() const {
  std::span<const Header> headers(At<const Header>(getauxval(AT_PHDR)), getauxval(AT_PHNUM));
  const auto are_its_own = [&] {
    for (const Header& header : headers) {
      if (header.p_type == PT_DYNAMIC) return At<ElfW(Dyn)>(bias() + header.p_vaddr) == map_.l_ld;
    }
    return false;
  };
  if (are_its_own()) return headers;
  const bool is_mapped =
      reinterpret_cast<uint64_t>(gnu_hash_) - bias() < kPageSize || IsReadable(bias());
  const auto* elf = At<const ElfW(Ehdr)>(bias());
  if (!is_mapped || std::memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
      elf->e_phoff + elf->e_phnum * sizeof(Header) > kPageSize) {
    return {};
  }
  headers = {At<const Header>(bias() + elf->e_phoff), elf->e_phnum};
  return are_its_own() ? headers : std::span<const Header>();
}

Module::Range Module::RangeOf(const Header* header) const {
  if (header == nullptr) return {};
  return {bias() + header->p_vaddr, bias() + header->p_vaddr + header->p_memsz};
}

const Module::Header* Module::HeaderAt(uint64_t address) const {
  for (const Header& header : Headers()) {
    if (header.p_type == PT_LOAD && RangeOf(&header).Contains(address)) return &header;
  }
  return nullptr;
}

Module::Range Module::ReadOnlyAfterRelocation() const {
  for (const Header& header : Headers()) {
    if (header.p_type != PT_GNU_RELRO) continue;
    return {RangeOf(&header).start, RangeOf(&header).end & -WholePages(1)};
  }
  return {};
}

Module::Unprotected::Unprotected(const Module& module, const void* address) {
  const Header* header = module.HeaderAt(reinterpret_cast<uint64_t>(address));
  if (header == nullptr) return;
  Range range = module.ReadOnlyAfterRelocation();
  protection_ = PROT_READ;
  if (!range.Contains(reinterpret_cast<uint64_t>(address))) {
    is_writable_ = (header->p_flags & PF_W) != 0;
    if (is_writable_) return;
    range = module.RangeOf(header);
    // Other threads may be running code that shares the segment.
    if ((header->p_flags & PF_X) != 0) protection_ |= PROT_EXEC;
  }
  range.start &= -WholePages(1);
  is_writable_ =
      SystemCall(SYS_mprotect, range.start, range.end - range.start, protection_ | PROT_WRITE) == 0;
  if (is_writable_) changed_ = range;
}

Module::Unprotected::~Unprotected() {
  if (changed_.end == 0) return;
  SystemCall(SYS_mprotect, changed_.start, changed_.end - changed_.start, protection_);
}

}  // namespace cairn::heap
