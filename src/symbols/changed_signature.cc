#include "symbols/changed_signature.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

namespace cairn {

std::optional<bool> HasChangedSignature(const ElfImage& image, ModuleAddress function) {
  struct Search {
    Dwarf_Addr address = 0;
    std::optional<bool> found;
  } search{function.value};
  const auto visit = [](Dwarf_Die* die, void* argument) -> int {
    Search& wanted = *static_cast<Search*>(argument);
    if (dwarf_haspc(die, wanted.address) != 1) return DWARF_CB_OK;
    Dwarf_Attribute attribute;
    Dwarf_Word convention = DW_CC_normal;
    dwarf_formudata(dwarf_attr_integrate(die, DW_AT_calling_convention, &attribute), &convention);
    wanted.found = convention == DW_CC_nocall;
    return DWARF_CB_ABORT;
  };
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(
      dwarf_begin_elf(image.elf(), DWARF_C_READ, nullptr), dwarf_end);
  Dwarf_CU* unit = nullptr;
  for (Dwarf_Die root;
       dwarf && !search.found &&
       dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
    if (dwarf_haspc(&root, function.value) == 1) dwarf_getfuncs(&root, visit, &search, 0);
  }
  return search.found;
}

}  // namespace cairn
