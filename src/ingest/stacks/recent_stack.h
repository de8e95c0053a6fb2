#pragma once

#include "machine/walks/stack_job.h"
#include "profile/builder.h"

namespace cairn {

// A thread's last stack, outermost frame first. The next one usually starts the same way, and then
// only the rest is looked up and interned. The replay thread owns it.
struct RecentStack {
  struct Level {
    PlacedFrame frame;  // Its binary may have been closed since.
    uint64_t binary_serial = 0;
    FrameId id = 0;
    StackId stack = 0;
    // False where the same address may be another frame next time, as in generated code.
    bool is_stable = true;
  };

  // Keeps the outermost levels, adds those of `rest`, and interns what has changed.
  StackId Replace(size_t kept, std::span<const Level> rest, StackEnd new_end,
                  ProfileBuilder& builder);

  std::vector<Level> levels;
  StackEnd end = StackEnd::kRoot;
  Nanoseconds time = 0;
  uint32_t segment = 0;  // That of the IDs.
};

inline StackId RecentStack::Replace(size_t kept, std::span<const Level> rest, StackEnd new_end,
                                    ProfileBuilder& builder) {
  levels.resize(kept);
  levels.insert(levels.end(), rest.begin(), rest.end());
  // A stack's ID depends on how its walk ended.
  if (std::exchange(end, new_end) != new_end) kept = 0;
  StackId stack = kept > 0 ? levels[kept - 1].stack : EmptyStack(end);
  for (Level& level : std::span(levels).subspan(kept))
    level.stack = stack = builder.Push(stack, level.id);
  return stack;
}

}  // namespace cairn
