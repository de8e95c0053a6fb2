// Spends CPU time in a fiber of Boost.Context.
#include <boost/context/fiber.hpp>

#include "common.h"

using boost::context::fiber;

STEP void burn() { BURN_MS(1); }

STEP fiber in_fiber(fiber&& home) {
  for (int round = 0; round < 150; round++) {
    burn();
    home = std::move(home).resume();
  }
  return std::move(home);
}

int main() {
  for (fiber other(in_fiber); other;) other = std::move(other).resume();
}
