#pragma once

#include <absl/container/node_hash_map.h>

#include "runtimes/placement.h"
#include "runtimes/v8/compiled_code.h"

namespace cairn::v8 {

// The JavaScript that one thread runs. It turns the reader's notes into frames. One thread owns it.
class Isolate : public std::enable_shared_from_this<Isolate> {
 public:
  Isolate(std::shared_ptr<const Layout> layout, Remote remote)
      : heap_(std::move(layout), std::move(remote)), functions_(heap_), code_(heap_, functions_) {}

  // Takes the entries of a section, after the first. The result is never null.
  std::shared_ptr<OwnPlacer> Decode(ByteReader entries,
                                    absl::FunctionRef<bool(ProcessAddress)> is_generated);

 private:
  class Sighting;

  // Null if the code at the address is not that function's.
  const std::vector<RuntimeFrame>* FramesAt(ModuleAddress address,
                                            const std::shared_ptr<const Function>& function);

  Heap heap_;
  Functions functions_;
  CompiledCode code_;
  // By the address, whose top byte changes with the code there, and by the function's key.
  absl::node_hash_map<std::pair<ModuleAddress, uint64_t>, std::vector<RuntimeFrame>> frames_;
};

}  // namespace cairn::v8
