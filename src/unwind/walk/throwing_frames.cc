#include "unwind/walk/throwing_frames.h"

#include <algorithm>

#include "unwind/code/flow_graph.h"

namespace cairn {
namespace {

std::string_view LinkedName(ModuleRules& rules, ModuleAddress address) {
  const auto& names = rules.Code().hints().linked_names;
  const auto found = names.find(address);
  return found != names.end() ? found->second : "";
}

bool CanStillReturn(ModuleRules& rules, ModuleAddress address) {
  const code::FlowGraph graph(rules.Code(), address, [](ModuleAddress) { return nullptr; });
  return std::ranges::any_of(graph.nodes, [](const code::FlowGraph::Node& node) {
    return node.instruction.flow == Flow::kReturn;
  });
}

}  // namespace

bool CanInstallContext(const Rule& rule, const Architecture& architecture) {
  return !rule.signal_frame && rule.source == FrameSource::kCfi &&
         rule.Find(architecture.result) != nullptr &&
         rule.Find(architecture.result + 1) != nullptr && rule.Find(architecture.sp) == nullptr;
}

bool IsCallerOfThrowingFrame(ModuleRules& caller_rules, ModuleAddress call,
                             ModuleRules& callee_rules, CodePoint callee) {
  const std::optional<Instruction> instruction = caller_rules.Code().Decode(call);
  const std::optional<ModuleRange> function = callee_rules.TableFunctionAt(callee.inside());
  if (!instruction || !function) return true;
  if (&caller_rules == &callee_rules && instruction->target == function->start) return true;
  const std::string_view called = LinkedName(caller_rules, instruction->target);
  if (!called.empty() && called == LinkedName(callee_rules, function->start)) return true;
  // With a link register, the frame is left by an ordinary return, which proves nothing.
  const bool by_name = !called.empty() || instruction->flow == Flow::kCall;
  if (by_name && callee_rules.architecture().HasLinkRegister()) return false;
  return CanStillReturn(callee_rules, callee.pc);
}

}  // namespace cairn
