#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <vector>

#include "unwind/code/module_code.h"

namespace cairn::code {

// Says where the rule is known already. The result must outlive the trace.
using KnownRules = absl::FunctionRef<const Rule*(ModuleAddress)>;

// The instructions that can follow a seed within its function, up to where the rule is known.
struct FlowGraph {
  static constexpr uint32_t kNone = UINT32_MAX;
  // The work limit for one function.
  static constexpr size_t kMaxNodes = 100'000;

  struct Node {
    Instruction instruction;  // Only its start is set, unless it is code.
    bool is_code = false;
    const Rule* known = nullptr;  // If it is not code and not known, the bytes do not decode.
    uint32_t next = kNone;
    uint32_t target = kNone;
    bool starts_block = false;
    // It is a call, and what follows may be unrelated code.
    bool may_not_return = false;
  };

  // The seed is the first. Empty if the work limit was reached.
  std::vector<Node> nodes;

  FlowGraph(ModuleCode& code, ModuleAddress seed, KnownRules known);
};

}  // namespace cairn::code
