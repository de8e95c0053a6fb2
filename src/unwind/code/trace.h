#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "unwind/code/caller_frame.h"
#include "unwind/code/flow_graph.h"

namespace cairn::code {

// Runs the code that follows a seed on symbols, to learn where the caller's frame is. That is told
// by the rule at the seed, if one is assumed, and by each *exit*: a return, a tail call, or a jump
// to code whose rule is known. They check each other. Where they disagree, a call is taken to have
// been one that never returns, and the trace is run again without what follows it.
class Trace {
 public:
  enum class Outcome : uint8_t {
    kContradicted,
    kOpen,       // No exit was found.
    kConfirmed,  // An exit tells where the frame is, and nothing disagrees.
  };

  // How the seed treats the stack; this hints at what it is when no exit tells.
  struct Habits {
    bool pops_first = false;
    std::optional<int64_t> depth_at_first_call;
    bool realigns = false;
    bool replaces_sp = false;
    bool meets_data = false;
    bool leaves_unbalanced = false;  // An exit could not be compared with the frame.
    // The frame rests on a jump to what a register held at the seed. That was taken for a tail
    // call, but may be a return.
    bool leaves_blindly = false;
    RegisterSet unrestored = 0;  // Helpers in assembly need not keep to the calling convention.
  };

  struct Step {
    const Instruction& instruction;
    const MachineState& state;
    // No call in doubt lies before it, or an exit after it bears the frame out.
    bool certain;
  };

  Trace(ModuleCode& code, ModuleAddress seed, KnownRules known);
  Trace(const Trace&) = delete;

  // It may be run again, under another assumption.
  Outcome Run(const Rule* assumed);

  size_t size() const { return graph_.nodes.size(); }
  const Habits& habits() const { return habits_; }
  // These need a run that was confirmed, or open under an assumption.
  const CallerFrame& frame() const { return frame_; }
  bool StartsAtEntry() const;
  std::optional<Rule> RuleAtSeed() const;
  void ForEachStep(absl::FunctionRef<void(const Step&)> visit) const;

 private:
  using Node = FlowGraph::Node;
  static constexpr uint32_t kNone = FlowGraph::kNone;

  struct Path {
    MachineState state;
    uint32_t doubts = 0;  // Calls on the way that may not return.
    uint32_t last_doubt = kNone;
    Value sp_at_last_doubt;
    bool just_called = false;  // Only padding came since that call.
    int since_pop = INT16_MAX;
    RegisterSet popped = 0;  // These still hold what a pop gave them.
  };
  struct Exit {
    uint32_t node;
    CallerFrame frame;
    uint32_t doubts;
    uint32_t last_doubt;
    Value sp_at_last_doubt;
    // It may be no exit at all, so it can confirm but not contradict.
    bool tentative;
    bool blind = false;  // See Habits::leaves_blindly.
  };

  // These return false if a call was cut, and all must start again.
  bool Propagate();
  bool RunBlock(uint32_t index);
  bool Arrive(uint32_t index, const Path& path);
  bool Cut(uint32_t call);

  void Advance(uint32_t index, Path& path) const;
  void ForEachNode(absl::FunctionRef<void(uint32_t, const Path&)> visit) const;
  std::optional<Exit> ExitAt(uint32_t index, const Path& path) const;
  std::vector<Exit> Survey();
  std::optional<Outcome> Judge(const Rule* assumed, std::vector<Exit> exits);
  bool IsAlignedAt(Value sp, Value cfa) const;
  std::vector<bool> NodesThatReach(const std::vector<uint32_t>& exits) const;

  const Architecture& architecture_;
  FlowGraph graph_;
  Symbols symbols_;
  std::vector<bool> cut_;
  std::vector<std::unique_ptr<Path>> blocks_;
  std::set<std::pair<ModuleAddress, uint32_t>> pending_;
  size_t work_left_ = 0;
  Habits habits_;
  CallerFrame frame_;
  std::vector<uint32_t> confirming_exits_;
};

}  // namespace cairn::code
