// Times a call that pushes and pops a label, and an empty one.
#include <cairn/label.h>
#include <stdio.h>
#include <time.h>

enum { CALLS = 50000000, ROUNDS = 5 };

__attribute__((noinline)) static void plain(void) { __asm__ volatile(""); }
__attribute__((noinline)) static void labelled(void) { CAIRN_LABEL("Measured"); }

static double least_ns(void (*volatile function)(void)) {
  double least = 1e9;
  for (int round = 0; round < ROUNDS; round++) {
    const clock_t start = clock();
    for (int call = 0; call < CALLS; call++) function();
    const double each = (double)(clock() - start) / CLOCKS_PER_SEC * 1e9 / CALLS;
    if (each < least) least = each;
  }
  return least;
}

int main(void) {
  const double with = least_ns(labelled);
  const double without = least_ns(plain);
  printf("a call with a label takes %.2f ns, %.2f times one without\n", with, with / without);
  return 0;
}
