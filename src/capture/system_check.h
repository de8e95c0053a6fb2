#pragma once

#include <string>
#include <vector>

namespace cairn {

// One thing that a machine allows this user, or does not.
struct Ability {
  std::string key;  // Stable; scripts may rely on it.
  std::string title;
  std::string obstacle;  // With its fix. Empty if it works.
};

// Tries each of them. Nothing is recorded.
std::vector<Ability> CheckSystem();

}  // namespace cairn
