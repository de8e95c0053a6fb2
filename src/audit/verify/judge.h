#pragma once

#include <set>

#include "audit/verify/scorecard.h"

namespace cairn::verify {

// Holds each unwinder's stacks for one thread against the truth. Two kinds of verdict have to wait.
// Where stepping began in mid-run, the outer frames are known only once the thread returns to them.
// And while longjmp or a throw is under way, the frame that it will resume is its caller too.
class Judge {
 public:
  Judge(Unwinders& unwinders, TracedModules& modules, Scorecard& scorecard, Report& report)
      : unwinders_(unwinders), modules_(modules), scorecard_(scorecard), report_(report) {}

  const CallStack& truth() const { return truth_; }
  CallStack& truth() { return truth_; }

  void Look(pid_t thread, const Registers& registers, const TracedProcess& process);
  // The truth has just changed in this way, and the thread is now at `pc`.
  void Note(CallStack::Change change, ProcessAddress pc, const TracedProcess& process);
  // Gives all verdicts that are due. Steps of which no truth came to light are not counted.
  void Settle(const TracedProcess& process);

 private:
  using Addresses = std::vector<ProcessAddress>;
  // What an unwinder said about frames that were not yet known.
  struct Claim {
    Judgement if_right;  // It places the outermost frame that was known.
    size_t revealed_before = 0;
    bool has_known_caller = false;
    const Addresses* callers = nullptr;

    auto operator<=>(const Claim&) const = default;
  };

  void Consider(uint8_t index, const Walk& walk, const Moment& moment, bool after_frame_record);
  bool TrackFrameRecord(ProcessAddress pc, const TracedProcess& process);
  void SettleSuspects(const Addresses* destination);

  Unwinders& unwinders_;
  TracedModules& modules_;
  Scorecard& scorecard_;
  Report& report_;
  CallStack truth_;
  Addresses revealed_;  // Innermost first.
  std::set<Addresses> claimed_callers_;
  std::map<Claim, uint64_t> claims_;
  std::vector<std::pair<Judgement, Addresses>> suspects_;
};

}  // namespace cairn::verify
