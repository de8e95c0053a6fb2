#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>

#include "unwind/module/kept_facts.h"
#include "unwind/module/module_tables.h"

namespace cairn {

// What a module's code says about the return addresses that a walk finds in it.
class CallChecks {
 public:
  CallChecks(ModuleTables& tables, LazyCode& code, KeptFacts& kept)
      : tables_(tables), code_(code), kept_(kept) {}

  // Whether a call to `target` can lead to `callee` with no other frame between them, as through
  // tail calls. The callee is absent if it is in another module. In doubt, the answer is yes.
  bool CanReach(ModuleAddress target, std::optional<ModuleAddress> callee);
  // Whether CanReach has found that the answer for this target is always yes.
  bool ReachesAnywhere(ModuleAddress target) const;
  // Whether the address after the call may be the start of another function.
  bool IsLastCall(ModuleRange call);
  // Whether the code at the address runs straight on to return to the caller that its rule names.
  bool IsAboutToReturn(ModuleAddress address, const Rule& rule);
  // Whether a frame that "returns" to this address was put there to start a fiber.
  bool IsFiberStart(ModuleAddress address);
  // Whether the address is in such a routine, and that begins by dropping its stack.
  bool IsInFiberEnd(ModuleAddress address);
  // Remembers a fiber's start at which a walk has ended, for the fast walker. One that follows a
  // call is left out, since a return there may be a true one.
  void NoteFiberStart(ModuleAddress address);
  // Those of the noted starts that come right after a byte of the range.
  std::vector<ModuleAddress> FiberStartsAfter(ModuleRange range) const;
  size_t fiber_starts() const { return fiber_starts_.size(); }

  // Remembers the steps within this module that have passed all checks. Both are return addresses.
  void NotePassed(ModuleAddress caller, ModuleAddress callee) { passed_.emplace(caller, callee); }
  bool HasPassed(ModuleAddress caller, ModuleAddress callee) const {
    return passed_.contains(std::pair(caller, callee));
  }

 private:
  using Reach = KeptFacts::Reach;

  Reach FindReach(ModuleAddress target);

  ModuleTables& tables_;
  LazyCode& code_;
  KeptFacts& kept_;
  absl::flat_hash_set<std::pair<ModuleAddress, ModuleAddress>> passed_;
  absl::btree_set<ModuleAddress> fiber_starts_;
};

}  // namespace cairn
