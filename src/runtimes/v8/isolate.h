#pragma once

#include <absl/functional/function_ref.h>

#include "runtimes/placement.h"
#include "runtimes/v8/compiled_code.h"

namespace cairn::v8 {

// The JavaScript that one thread runs. It turns the reader's notes into frames. One thread owns it.
class Isolate : public std::enable_shared_from_this<Isolate> {
 public:
  Isolate(std::shared_ptr<const Layout> layout, Remote remote)
      : heap_(std::move(layout), std::move(remote)), functions_(heap_), code_(heap_, functions_) {}

  // Takes the entries of a section, after the first. The result is never null.
  std::shared_ptr<OwnPlacer> Decode(ByteReader entries, Nanoseconds time,
                                    absl::FunctionRef<bool(ProcessAddress)> is_generated);

 private:
  class Sighting;

  Heap heap_;
  Functions functions_;
  CompiledCode code_;
};

}  // namespace cairn::v8
