#pragma once

#include "machine/walks/stack_job.h"

namespace cairn {

class LockedCode;

// Leads the full walker through the generated code of a JVM, for one hand-over. The code heaps are
// read after the event, so an nmethod counts only if the event saw it too.
class JavaWalk {
 public:
  // With `is_held_still`, the thread keeps its nmethods alive.
  JavaWalk(hotspot::Sighting& sighting, bool is_held_still);

  // Whether the walker can do without the rules of the machine code there.
  bool Serves(ProcessAddress address) const {
    return !needs_machine_code_ && sighting_.jvm->IsInCodeHeap(address);
  }
  // As in CodeMap. It adds the frame to the sighting.
  std::optional<RuntimeStep> StepFrom(const Registers& registers, const Memory& stack,
                                      bool is_return, size_t depth);

 private:
  hotspot::Sighting& sighting_;
  const std::vector<cairn_hotspot_frame> seen_;
  const bool is_held_still_;
  bool needs_machine_code_ =
      false;  // The last frame is one that the JVM's records say too little of.
};

// Describes those frames of a walked job that are the JVM's, finds their Java frames, and ends the
// stack at the first whose caller is in doubt.
void DescribeJavaFrames(StackJob& job, LockedCode& code);

}  // namespace cairn
