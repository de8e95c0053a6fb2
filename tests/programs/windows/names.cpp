// It needs no C library.
static volatile unsigned long long result;

namespace shop {

struct Till {
  __attribute__((always_inline)) static void Ring(int turn) { result = result + turn; }
};

template <typename T>
__declspec(noinline) void Count(T turns) {
  for (T turn = 0; turn < turns; ++turn) Till::Ring(turn);
}

__declspec(dllexport) __declspec(noinline) int Open(int turns, const char* /*unused*/) {
  Count(turns);
  return static_cast<int>(result & 0);
}

}  // namespace shop

#ifndef TURNS
#define TURNS 1
#endif

extern "C" int start() { return shop::Open(TURNS, "") + shop::Open(1, ""); }
