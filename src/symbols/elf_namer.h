#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>

#include "binary/elf_image.h"
#include "symbols/debug_files.h"
#include "symbols/dwarf/dwarf_namer.h"
#include "symbols/namer.h"
#include "symbols/namesakes.h"
#include "symbols/symbol_table.h"

namespace cairn {

// Names from all that an ELF file and its debug file hold. The images must outlive it.
class ElfNamer : public Namer {
 public:
  // `debug` may be null.
  ElfNamer(const ElfImage& image, const ElfImage* debug, const SearchPaths& paths,
           bool reads_dwarf = true);

  AddressNames Name(ModuleAddress address) override;
  std::string Problem() const override { return dwarf_ ? dwarf_->Problem() : ""; }

 private:
  void ReadStubs(const ElfImage& image);

  std::unique_ptr<ElfImage> mini_debug_info_;
  SymbolTable symbols_;
  Namesakes namesakes_;
  SymbolTable stubs_;
  absl::flat_hash_map<const SymbolTable::Symbol*, std::string> function_names_;
  std::deque<std::string> stub_names_;
  std::unique_ptr<Namer> go_;
  std::unique_ptr<DwarfNamer> dwarf_;
};

}  // namespace cairn
