#pragma once

#include "runtimes/hotspot/stepper.h"
#include "runtimes/hotspot/vm_structs.h"
#include "runtimes/runtime_stack.h"

namespace cairn::hotspot {

struct Method : RuntimeFunction {
  // The position is the index of a bytecode.
  uint32_t LineAt(int32_t position) const override;

  ProcessRange bytecodes;
  bool is_hidden = false;  // Java's own stack traces leave it out, as they do a lambda's proxy.
  std::vector<std::pair<uint32_t, uint32_t>> line_by_start;  // In order.
};

using Counts = cairn_hotspot_counts;

// Reads and keeps the methods of one JVM. They are read after the event, when their class may have
// been unloaded or redefined, and their memory used again. The JVM's counts show whether it can.
class Methods {
 public:
  Methods(const VmStructs& structs, const Remote& remote, uint32_t version, Stepper& stepper,
          bool counts_pauses);

  // The one that an event saw at this address, with these counts. Throws an Error in doubt.
  std::shared_ptr<const Method> At(uint64_t address, std::optional<Counts> counts);

 private:
  struct Known {
    std::shared_ptr<const Method> method;
    Counts counts{};  // An event had it on its stack at these, and it was read at them.
  };

  struct Class {
    std::string name;
    std::string file;
  };

  std::shared_ptr<const Method> Read(uint64_t address);
  const Class& ClassAt(uint64_t address);
  std::string SymbolAt(uint64_t address) const;
  std::string SymbolIn(uint64_t pool, uint16_t index) const;

  const VmStructs& structs_;
  const Remote& remote_;
  const uint32_t version_;
  Stepper& stepper_;
  const bool counts_pauses_;
  absl::flat_hash_map<uint64_t, Known> known_;
  // They were read for events with these counts.
  absl::flat_hash_map<uint64_t, Class> classes_;
  Counts counts_of_classes_{};
};

}  // namespace cairn::hotspot
