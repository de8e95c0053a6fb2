#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>

#include "runtimes/runtime_stack.h"

namespace cairn {

// Turns the sections that readers write into stacks. It keeps each function's description for as
// long as some reader relies on it, which bounds its memory. One thread owns it.
class Decoder {
 public:
  Decoder();

  // Each reader's sections must all come, and in their order. Null if this one has no frames. The
  // traced program can write anything into those of the shim.
  std::shared_ptr<RuntimeStack> Decode(uint64_t reader, std::span<const uint64_t> section);
  void Forget(uint64_t reader) { relied_on_.erase(reader); }

 private:
  class Section;
  using Function = std::shared_ptr<const RuntimeFunction>;

  Function Find(uint64_t identity) const;
  void Keep(uint64_t reader, uint16_t index, Function function);

  const Function missing_call_;
  const Function gil_wait_;
  absl::flat_hash_map<uint64_t, absl::flat_hash_map<uint16_t, Function>> relied_on_;  // By reader.
  absl::flat_hash_map<uint64_t, std::weak_ptr<const RuntimeFunction>> by_identity_;
  size_t next_sweep_ = 0;
};

}  // namespace cairn
