#pragma once

#include <optional>
#include <vector>

#include "profile/profile.h"

namespace cairn {

// The functions of the stack at hand, in a walk over all stacks that goes depth first. It finds a
// function in constant time, however deep the stack is.
class OpenFunctions {
 public:
  struct Call {
    FunctionId function = 0;
    StackId base = 0;  // The stack under its frame.
    FrameId frame = 0;
    uint32_t line = 0;              // Which of the frame's lines it is.
    uint32_t earlier_in_frame = 0;  // How many calls before it are of that frame.
  };

  uint32_t depth() const { return depth_; }
  const Call& At(uint32_t depth) const { return calls_[depth]; }
  std::optional<uint32_t> Find(FunctionId function) const {
    const uint32_t depth = function < depths_.size() ? depths_[function] : depth_;
    return depth < depth_ && calls_[depth].function == function ? std::optional(depth)
                                                                : std::nullopt;
  }

  // The function must not be in the stack.
  void Push(const Call& call) {
    if (depth_ == calls_.size()) calls_.emplace_back();
    if (call.function >= depths_.size()) depths_.resize(call.function + 1);
    history_.push_back({depth_, calls_[depth_], depths_[call.function]});
    depths_[call.function] = depth_;
    calls_[depth_++] = call;
  }
  void CutTo(uint32_t depth) { depth_ = depth; }

  // Goes back to an earlier stack, which had these two.
  size_t history_size() const { return history_.size(); }
  void ReturnTo(uint32_t depth, size_t history_size) {
    for (; history_.size() > history_size; history_.pop_back()) {
      const auto& [at, call, old_depth] = history_.back();
      depths_[calls_[at].function] = old_depth;
      calls_[at] = call;
    }
    depth_ = depth;
  }

 private:
  // What a push has overwritten.
  struct Replaced {
    uint32_t depth = 0;
    Call call;
    uint32_t old_depth = 0;
  };

  std::vector<Call> calls_;
  std::vector<uint32_t> depths_;  // By FunctionId: where it was last pushed.
  std::vector<Replaced> history_;
  uint32_t depth_ = 0;
};

}  // namespace cairn
