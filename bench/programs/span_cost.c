// Usage: span_cost spanned|probed CALLS
// Times a call of that function, and one of an empty function.
#include <cairn/span.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 5 };

__attribute__((noinline)) static void plain(long id) { __asm__ volatile("" : : "r"(id)); }
__attribute__((noinline)) void probed(long id) { __asm__ volatile("nop" : : "r"(id)); }

__attribute__((noinline)) static void spanned(long id) {
  CAIRN_TAGF("request", "%ld", id);
  CAIRN_SPANF("GET /item/%ld", id);
}

static double least_ns(void (*volatile function)(long), long calls) {
  double least = 1e9;
  for (int round = 0; round < ROUNDS; round++) {
    const clock_t start = clock();
    for (long call = 0; call < calls; call++) function(call);
    const double each = (double)(clock() - start) / CLOCKS_PER_SEC * 1e9 / (double)calls;
    if (each < least) least = each;
  }
  return least;
}

int main(int count, char** words) {
  if (count != 3) return 2;
  const double with =
      least_ns(strcmp(words[1], "probed") ? spanned : probed, strtol(words[2], 0, 10));
  const double without = least_ns(plain, 50000000);
  printf("%.2f ns a call, %.2f times an empty one\n", with, with / without);
  return 0;
}
