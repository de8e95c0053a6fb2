#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace cairn::heap {

// A binary that the dynamic loader has mapped, read through its dynamic section. It need not be
// relocated yet.
class Module {
 public:
  using Symbol = ElfW(Sym);
  struct Range {
    uint64_t start = 0;
    uint64_t end = 0;

    bool Contains(uint64_t address) const { return address - start < end - start; }
  };
  // Lets the segment that holds an address be written, for as long as it lives.
  class Unprotected {
   public:
    Unprotected(const Module& module, const void* address);
    Unprotected(const Unprotected&) = delete;
    ~Unprotected();

    explicit operator bool() const { return is_writable_; }

   private:
    Range changed_;
    int protection_ = 0;
    bool is_writable_ = false;
  };

  explicit Module(const link_map& map);

  uint64_t bias() const { return map_.l_addr; }
  // Empty for the program.
  const char* path() const { return map_.l_name; }
  // The value of an entry of the dynamic section, or zero.
  uint64_t Entry(int64_t tag) const;

  // A name has a definition for each of its versions. This gives the first, or the one `after`.
  Symbol* Find(const char* name, const Symbol* after = nullptr) const;
  Symbol* symbols() const { return symbols_; }
  const char* NameOf(const Symbol& symbol) const { return names_ + symbol.st_name; }
  // Those of the PLT, or else the others. Most that name no symbol are left out.
  std::span<const ElfW(Rela)> Relocations(bool of_plt) const;

  // These are empty if there is none, or if the program headers cannot be found.
  Range SegmentAt(uint64_t address) const { return RangeOf(HeaderAt(address)); }
  Range ReadOnlyAfterRelocation() const;

 private:
  using Header = ElfW(Phdr);

  template <typename T>
  T* Table(int64_t tag) const;
  bool Defines(uint32_t index, const char* name) const;
  std::span<const Header> Headers() const;
  const Header* HeaderAt(uint64_t address) const;
  Range RangeOf(const Header* header) const;

  const link_map& map_;
  Symbol* symbols_;
  const char* names_;
  const uint32_t* gnu_hash_;
  const uint32_t* old_hash_;
};

}  // namespace cairn::heap
