#pragma once

#include "audit/verify/call_stack.h"
#include "audit/verify/recorder_walks.h"
#include "audit/verify/verify.h"

namespace cairn::verify {

// A thread at one instruction.
struct Moment {
  pid_t thread;
  const Registers& registers;
  const TracedProcess& process;
  const CallStack& truth;
};

// The unwinders that are being scored. The first is "auto".
class Unwinders {
 public:
  enum class Kind : uint8_t { kRules, kFramePointers, kShadow };
  struct One {
    std::string name;
    Kind kind = Kind::kRules;
    SourceList sources;
  };

  // Throws a UsageError for an unknown name, and an Error if wanted hardware is absent.
  Unwinders(const Options& options, TracedModules& modules);

  const std::deque<One>& all() const { return all_; }
  // For "auto", this is the full walker alone.
  Walk WalkWith(const One& unwinder, const Moment& moment);
  RecorderWalks::Result WalkAsRecorder(const Moment& moment) {
    return recorder_.Take(moment.thread, moment.registers, moment.process);
  }

 private:
  Walk WalkShadow(const Moment& moment) const;

  TracedModules& modules_;
  bool hardware_shadow_;
  std::deque<One> all_;
  RecorderWalks recorder_;
};

}  // namespace cairn::verify
