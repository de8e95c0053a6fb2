#pragma once

#include <absl/container/btree_map.h>

#include <deque>
#include <vector>

#include "base/address.h"
#include "base/clock.h"

namespace cairn {

// A stretch of executable memory.
struct Mapping {
  ProcessRange range;
  ModuleAddress module_start;  // The module address of range.start.
  uint32_t module = 0;         // The owner of the address space gives this its meaning.
  Nanoseconds since = 0;

  ModuleAddress ToModule(ProcessAddress address) const {
    return module_start + (address - range.start);
  }
};

// One process's executable mappings over time. Changes arrive in order. Questions may lag behind
// them by up to kHistory, since samples from other CPUs can arrive late.
class AddressSpace {
 public:
  static constexpr Nanoseconds kHistory = 2 * kSecond;

  // Replaces whatever the mapping overlaps, from mapping.since on.
  void Map(const Mapping& mapping);
  void Clear(Nanoseconds time);

  // The result lasts until the next change.
  const Mapping* Find(ProcessAddress address, Nanoseconds time) const;
  // In address order.
  std::vector<Mapping> MappingsAt(Nanoseconds time) const;
  // The last time at which an address lost its meaning.
  Nanoseconds last_replacement() const { return last_replacement_; }

 private:
  struct Replaced {
    Mapping mapping;
    Nanoseconds until;
  };

  void Unmap(ProcessRange range, Nanoseconds time);

  absl::btree_map<ProcessAddress, Mapping> by_end_;
  std::deque<Replaced> replaced_;
  Nanoseconds last_replacement_ = 0;
};

}  // namespace cairn
