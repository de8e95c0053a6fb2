#pragma once

#include "capture/events/tracer.h"

namespace cairn {

// For perf_event_open; absent if the kernel has no uprobes.
std::optional<uint32_t> UprobeEventType();
inline bool HasUprobes() { return UprobeEventType().has_value(); }
// The path of a program or a library. Throws an Error if there is none of this name.
std::string LocateBinary(const std::string& name);
// From "BINARY:FUNCTION". A binary without a slash is looked for as a program and as a library.
// Throws an Error that says which part is wrong.
UprobeRecipe FindUprobe(const std::string& text);

void AddUprobe(const WantedEvent& wanted, const UprobeRecipe& recipe, TraceContext& context);

struct FoundFunction {
  std::string symbol;  // Empty if it was given by its address.
  uint64_t size = 0;
  bool is_local = false;
};

// Overloads, static functions and the compiler's clones can share a name. Throws an Error if there
// is none.
std::map<ModuleAddress, FoundFunction> FindFunction(const ElfImage& image,
                                                    const std::string& function);

}  // namespace cairn
