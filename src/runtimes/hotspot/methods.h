#pragma once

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

// Reads and keeps the methods of one JVM. They are read after the event, when their class may have
// been unloaded and their memory used again. The JVM's count of unloadings shows whether it was.
class Methods {
 public:
  Methods(const VmStructs& structs, const Remote& remote, uint32_t version, uint64_t unloadings);

  // The one that an event saw at this address when the count was `unloadings`. Throws an Error in
  // doubt.
  std::shared_ptr<const Method> At(uint64_t address, std::optional<uint32_t> unloadings);
  // An agent that redefines a class frees its methods without an unloading.
  void Forget(uint64_t address);

 private:
  struct Known {
    std::shared_ptr<const Method> method;
    uint32_t unloadings = 0;  // An event had it on its stack at this count, and it was read at it.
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
  const uint64_t unloadings_;
  absl::flat_hash_map<uint64_t, Known> known_;
  // They were read for events with this count of unloadings.
  absl::flat_hash_map<uint64_t, Class> classes_;
  std::optional<uint32_t> unloadings_of_classes_;
};

}  // namespace cairn::hotspot
