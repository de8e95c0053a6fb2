#pragma once

#include <absl/container/flat_hash_map.h>

#include "binary/elf_image.h"
#include "runtimes/remote.h"

namespace cairn::hotspot {

// Where a binary that holds HotSpot has the variables that describe its tables, by their names less
// "gHotSpotVM".
using TableVariables = absl::flat_hash_map<std::string, ModuleAddress>;

// Both TableVariables and VmStructs also have this variable, unless the binary was stripped.
inline constexpr const char* kRedefinitions = "JvmtiExport::_redefinition_count";

// It goes by what the binary exports, and never by its name.
std::optional<TableVariables> Recognise(const ElfImage& image);

// The layout of HotSpot's structures, which it publishes for debuggers. A name is a type's, or as
// in "Method::_code". All that return a plain number throw an Error if there is no such name.
class VmStructs {
 public:
  // The tables are filled in as the library starts; before that, this throws an Error. `bias` leads
  // from addresses in the binary to those in the process.
  VmStructs(const TableVariables& variables, uint64_t bias, const Remote& remote);

  // A field's offset, a static variable's address, or a type's size.
  uint64_t operator[](std::string_view name) const { return FirstOf({name}); }
  // For what has been renamed.
  uint64_t FirstOf(std::initializer_list<std::string_view> names) const;
  bool Has(std::string_view name) const { return values_.contains(std::string(name)); }

 private:
  absl::flat_hash_map<std::string, uint64_t> values_;
};

}  // namespace cairn::hotspot
