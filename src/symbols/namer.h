#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"

namespace cairn {

struct SourceLine {
  std::string function;
  std::string file;
  uint32_t line = 0;
};

struct AddressNames {
  // The real function, whose name may be empty, and then each call that is inlined into it.
  std::vector<SourceLine> lines = {{}};
  std::optional<ModuleAddress> function_start;
  // The symbol has no size, so the address may be in a nameless function after it.
  bool may_be_neighbours = false;
  // A function without a name starts no earlier, since the code before this has one.
  ModuleAddress end_of_named_code;
};

// Names the addresses of one module.
class Namer {
 public:
  virtual ~Namer() = default;
  virtual AddressNames Name(ModuleAddress address) = 0;
  // Which debug info could not be read for the addresses so far, and the fix; or nothing.
  virtual std::string Problem() const { return ""; }
};

}  // namespace cairn
