#pragma once

#include "capture/bpf/protocol.h"
#include "capture/events/system_call_table.h"
#include "capture/events/tracer.h"

namespace cairn {

// One system call, from its entry to its exit.
struct Call {
  Event start;
  cairn_call_entry entry{};
  StringId path = 0;
  Nanoseconds end = 0;
  std::optional<int64_t> result;  // Absent if it was not seen to return.
};

// Turns calls into the events of one kind.
class CallEvents {
 public:
  CallEvents(const WantedEvent& wanted, ProfileBuilder& builder);

  KindId kind() const { return kind_; }
  const CallRecipe& recipe() const { return recipe_; }
  bool with_stack() const { return with_stack_; }
  std::vector<uint16_t> Numbers() const;

  // `at` is the entry or the exit, as the recipe has it.
  void Add(const Call& call, Event at);

 private:
  ProfileBuilder* builder_;
  CallRecipe recipe_;
  bool with_stack_;
  KindId kind_ = 0;
  std::vector<StringId> names_;  // By number; interned when first needed.
  std::vector<int64_t> values_;
};

}  // namespace cairn
