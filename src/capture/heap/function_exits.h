#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <map>

#include "binary/elf_symbols.h"
#include "unwind/module/module_rules.h"

namespace cairn {

// How control leaves a function. A uretprobe would patch the return address, which breaks
// exceptions, so each of these places gets a probe instead.
enum class Exit : uint8_t {
  kNone,
  kReturn,
  kReturnFirstArgument,  // A tail call to memset or its kin.
  kMaybeTailCall,        // A jump to who knows where.
};

class FunctionExits {
 public:
  // The image's machine must have an Architecture.
  explicit FunctionExits(const ElfImage& image);

  // They include those of the functions that it ends by jumping to. Throws an Error if there is too
  // much code to search.
  std::map<ModuleAddress, Exit> Of(ModuleAddress function);
  // Whether the code that Of has searched so far has a jump to there.
  bool IsJumpedTo(ModuleAddress address) const { return jump_targets_.contains(address); }
  bool StartsFunction(ModuleAddress address);
  // Otherwise a jump there stays in its function, as that of a switch does.
  bool MayLackFrameAt(ModuleAddress address);
  // Whether a table shows the address to be that of an instruction, and a call comes before it.
  bool FollowsCall(ModuleAddress address);
  // Those addresses, for the first few hundred direct calls of the function.
  std::vector<ModuleAddress> ReturnSitesOf(ModuleAddress function);

 private:
  struct Search;

  void Visit(const Instruction& instruction, bool in_function, Search& search);
  // For a jump through a word that the dynamic linker fills in, directly or by way of a stub.
  const Relocation* SlotOf(const Instruction& jump) const;

  const ElfImage& image_;
  ModuleRules rules_;
  absl::flat_hash_set<ModuleAddress> jump_targets_;
  absl::flat_hash_map<ModuleAddress, Relocation> relocation_by_slot_;
  absl::flat_hash_map<ModuleAddress, Relocation> relocation_by_stub_;
};

}  // namespace cairn
