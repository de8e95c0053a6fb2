#pragma once

#include "runtimes/hotspot/format.h"
#include "runtimes/hotspot/vm_structs.h"

namespace cairn::hotspot {

// Reads the names of a JVM's threads from their objects. HotSpot does not publish where a name lies
// in those, so it is known by its start, which the kernel has.
class ThreadNames {
 public:
  ThreadNames(const cairn_hotspot_process& process, const VmStructs& structs, const Remote& remote)
      : process_(process), structs_(structs), remote_(remote) {}

  // The ID is the one that the JVM sees. Absent if the thread has no object with such a name.
  std::optional<std::string> WholeNameOf(uint32_t tid, std::string_view start);

 private:
  std::optional<uint64_t> FindThread(uint32_t tid);
  // All that the first fields of an object may point at, with the offset of each.
  std::vector<std::pair<uint32_t, uint64_t>> ReferencesIn(uint64_t object, uint32_t bytes) const;
  std::optional<std::string> TextOf(uint64_t array, std::string_view start) const;

  const cairn_hotspot_process& process_;
  const VmStructs& structs_;
  const Remote& remote_;
  absl::flat_hash_map<uint64_t, uint32_t> ids_;  // By the JVM's record. They may be out of date.
  std::optional<uint32_t> name_offset_;
};

}  // namespace cairn::hotspot
