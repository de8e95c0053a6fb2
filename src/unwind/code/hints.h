#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <string_view>
#include <vector>

#include "binary/elf_image.h"
#include "unwind/architecture.h"

namespace cairn::code {

// What a binary's headers say about its code. The analysis works without any of it.
struct Hints {
  std::vector<ModuleAddress> functions;
  std::vector<ModuleAddress> pointed_at;
  // Functions that never return, their stubs, and the words through which they are called.
  absl::flat_hash_set<ModuleAddress> never_return;
  // The names by which other modules call its functions, and by which its stubs and words call
  // theirs.
  absl::flat_hash_map<ModuleAddress, std::string_view> linked_names;
  // Places that are entered with something on the stack.
  std::vector<std::pair<ModuleAddress, Rule>> rules;
  // Where the code is, if executable segments also hold other things.
  std::vector<ModuleRange> sections;
};

// Whether the C or C++ standard, or the ABI, says that the function of this name never returns.
bool IsNeverReturningName(std::string_view name);

Hints HintsFromElf(const ElfImage& image, const Architecture& architecture);

}  // namespace cairn::code
