// Throws through a few frames with destructors, again and again.
#include <stdexcept>
#include <string>

__attribute__((noinline)) size_t Descend(int levels) {
  const std::string name(40, 'x');
  if (levels == 0) throw std::runtime_error(name);
  return Descend(levels - 1) + name.size();
}

extern "C" __attribute__((noinline)) int Repeat() {
  int caught = 0;
  for (int round = 0; round < 2000; ++round) {
    try {
      Descend(round % 5);
    } catch (const std::exception&) {
      ++caught;
    }
  }
  return caught;
}

int main() { return Repeat() > 0 ? 0 : 1; }
