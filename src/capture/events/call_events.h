#pragma once

#include "capture/bpf/protocol.h"
#include "capture/events/system_call_table.h"
#include "capture/events/tracer.h"

namespace cairn {

// BPF gives the names of a path from the last to the first, each with a final zero.
std::string JoinPath(std::string_view names);

// One system call, from its entry to its exit.
struct Call {
  KeyedEvent start;
  cairn_call_entry entry{};
  std::string path;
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
  void Add(const Call& call, const KeyedEvent& at);

 private:
  ProfileBuilder* builder_;
  CallRecipe recipe_;
  bool with_stack_;
  KindId kind_ = 0;
  std::vector<TextKey> names_;  // By number.
  std::vector<int64_t> values_;
};

}  // namespace cairn
