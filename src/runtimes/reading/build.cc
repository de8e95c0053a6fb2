#include "runtimes/reading/build.h"

#include "base/error.h"
#include "binary/elf_symbols.h"

namespace cairn {

ModuleRange NeedExport(const ElfImage& image, std::string_view name) {
  const std::optional<ModuleRange> symbol = FindExport(image, name);
  if (!symbol) Fail("it does not export {}", name);
  return *symbol;
}

}  // namespace cairn
