#include "unwind/code/flow_graph.h"

namespace cairn::code {
FlowGraph::FlowGraph(ModuleCode& code, ModuleAddress seed, KnownRules known) {
  absl::flat_hash_map<ModuleAddress, uint32_t> indexes;
  const auto node_at = [&](ModuleAddress address, bool starts_block) {
    const auto [entry, added] = indexes.try_emplace(address, nodes.size());
    if (added) nodes.push_back({.instruction = {.range = {address, address}}});
    nodes[entry->second].starts_block |= starts_block || !added;
    return entry->second;
  };
  node_at(seed, true);
  for (uint32_t index = 0; index < nodes.size(); ++index) {
    if (nodes.size() > kMaxNodes) {
      nodes.clear();
      return;
    }
    const ModuleAddress address = nodes[index].instruction.range.start;
    nodes[index].known = index > 0 ? known(address) : nullptr;
    const auto instruction = nodes[index].known == nullptr ? code.Decode(address) : std::nullopt;
    if (!instruction) continue;

    const Returns returns =
        instruction->IsCall() ? code.CallReturns(*instruction) : Returns::kSurely;
    const bool goes_on = instruction->FallsThrough() && returns != Returns::kNever;
    const uint32_t next = goes_on ? node_at(instruction->range.end, false) : kNone;
    const uint32_t target =
        instruction->JumpsDirectly() ? node_at(instruction->target, true) : kNone;
    Node& node = nodes[index];
    node.instruction = *instruction;
    node.is_code = true;
    node.next = next;
    node.target = target;
    node.may_not_return = returns != Returns::kSurely;
  }
}

}  // namespace cairn::code
