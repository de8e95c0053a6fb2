#pragma once

#include <string>

#include "symbols/namer.h"
#include "symbols/symbol_table.h"

namespace cairn {

// Tells this boot from others, in which the kernel's addresses differ.
std::string BootId();

// Names from text in the form of /proc/kallsyms.
class KernelNamer : public Namer {
 public:
  explicit KernelNamer(std::string kallsyms);
  KernelNamer(const KernelNamer&) = delete;

  AddressNames Name(ModuleAddress address) override;

 private:
  std::string text_;
  SymbolTable symbols_;
};

}  // namespace cairn
