#pragma once

#include <string>

#include "profile/profile.h"

namespace cairn {

struct Advice {
  std::string cause;
  std::string fix;  // Empty if none is known.
};

// Why stacks ended in this way, and what to do. It gives no advice that the recording has already
// followed, or that cannot apply to its machine.
Advice AdviceFor(const Profile& profile, StackEnd end);

}  // namespace cairn
