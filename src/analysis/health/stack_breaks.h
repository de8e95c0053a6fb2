#pragma once

#include <vector>

#include "profile/profile.h"

namespace cairn {

// Where and why a stack is broken.
struct Break {
  // What gives away a stack that its recorder did not call broken.
  enum Sign : uint8_t {
    kNoCodeAddress = 1,  // Its outer frames are no code addresses.
    kBareLabels = 2,     // It starts with labels that elsewhere have native frames under them.
    kOtherRoot = 4,      // The thread's other stacks start elsewhere.
    kSameDepth = 8,      // It is one of many stacks of the greatest depth.
  };

  StackEnd end = StackEnd::kRoot;
  uint8_t signs = 0;
  // The part of the stack up to the last frame that the walk got right. Empty if there is none.
  StackId last_good = 0;

  bool broken() const { return IsBroken(end); }
};

struct ThreadStack {
  ThreadId thread = 0;
  StackId stack = 0;
  uint64_t count = 0;
};

// Tells broken stacks from whole ones. Cairn's recordings say which is which; those of other tools
// are judged by their stacks alone.
class StackBreaks {
 public:
  explicit StackBreaks(const Profile& profile);

  Break Of(ThreadId thread, StackId stack) const;

  // Each thread's distinct stacks, of every kind of event, in the order of their threads.
  const std::vector<ThreadStack>& uses() const { return uses_; }
  // Whether a frame stands for no code at all.
  bool IsGarbage(FrameId frame) const { return classes_[frame] >= Class::kUnknown; }
  // Whether it is a return address that still has aarch64's authentication code in it.
  bool IsSignedAddress(FrameId frame) const { return classes_[frame] == Class::kSigned; }
  // The function in which most of a thread's whole stacks start, or kNoFunction.
  FunctionId RootOf(ThreadId thread) const { return threads_[thread].root; }
  // Whether those are more than stumps.
  bool HasRealStacks(ThreadId thread) const { return threads_[thread].deep; }
  // In user frames.
  uint32_t DepthOf(StackId stack) const { return stacks_[stack].user_depth; }
  // The real function of a stack's innermost frame, or kNoFunction.
  FunctionId FunctionOf(StackId stack) const;

  static constexpr FunctionId kNoFunction = UINT32_MAX;

 private:
  enum class Class : uint8_t { kCode, kKernel, kLabel, kUnknown, kImpossible, kSigned };
  struct StackFacts {
    StackId first_code = 0;  // The outermost frame of user code, inside any impossible address.
    uint32_t user_depth = 0;
    uint32_t depth = 0;
    uint8_t signs = 0;
  };
  struct ThreadFacts {
    FunctionId root = kNoFunction;
    bool split = false;  // Its stacks start in several functions.
    bool deep = false;   // Those from `root` are real call stacks.
  };
  struct FunctionFacts {
    bool entry = false;             // Systems start threads here.
    bool called = false;            // Some stack has its caller,
    bool from_outside = false;      // and starts in another function.
    uint32_t reach = 0;             // The depth of the deepest stack that starts here.
    bool starts_shallower = false;  // A real call stack that is not of the greatest depth does.
  };

  Class Classify(FrameId frame) const;
  static Class ClassifyAddress(uint64_t address);
  void StudyStacks();
  void StudyFunctions();
  void StudyThreads();
  bool IsAtGreatestDepth(StackId stack) const;
  bool LooksCutAtLimit(StackId stack, const FunctionFacts& root) const;
  uint8_t SignsOf(ThreadId thread, StackId stack) const;

  const Profile& profile_;
  bool trusted_;
  std::vector<StackEnd> ends_;
  std::vector<ThreadStack> uses_;
  std::vector<Class> classes_;
  std::vector<StackFacts> stacks_;
  std::vector<ThreadFacts> threads_;
  std::vector<FunctionFacts> functions_;
  StackFacts greatest_;
  uint64_t count_at_greatest_ = 0;
  bool roots_vary_at_greatest_ = false;
  bool has_bare_goroutines_ = false;
};

}  // namespace cairn
