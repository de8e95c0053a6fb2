#pragma once

#include <vector>

#include "audit/verify/host.h"
#include "unwind/architecture.h"

namespace cairn::verify {

// A thread's true stack, kept from the calls, returns and signals that it was seen to make.
class CallStack {
 public:
  struct Level {
    ProcessAddress resumes_at;
    ProcessAddress sp;  // As it will be when the caller resumes.
    bool interrupted = false;
    ProcessRange alternate_stack;  // Where the handler runs, if not on the interrupted stack.
    // The function that last had a frame record while this level was the innermost.
    ModuleAddress framed_function;
  };

  enum class Change : uint8_t {
    kNone,
    kOrdinary,  // A call, a return or a signal.
    kRevealed,  // A return from a call that was made before stepping began.
    kUnwound,   // Frames were abandoned, as by longjmp or an exception.
    kLost,      // The thread went on in a stack of which nothing is known.
  };

  // `whole` says that nothing has called the code that runs now.
  explicit CallStack(bool whole = false) : whole_(whole) {}

  bool whole() const { return whole_; }
  const std::vector<Level>& levels() const { return levels_; }  // Outermost first.
  Level* innermost() { return levels_.empty() ? nullptr : &levels_.back(); }

  // `executed` has process addresses.
  Change Step(const Instruction& executed, ProcessAddress old_sp, const Registers& now,
              const Memory& memory);
  // The thread is at the first instruction of a function.
  void Enter(const Registers& now, const Memory& memory);
  void EnterHandler(const Registers& now, const Memory& memory);

 private:
  Change Unwind(ProcessAddress sp);
  Change Lose();

  std::vector<Level> levels_;
  bool whole_;
  // The stack pointer before a retpoline's call. The return that restores it is only a jump.
  std::optional<ProcessAddress> retpoline_sp_;
};

}  // namespace cairn::verify
