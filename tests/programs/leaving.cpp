// Functions that end in every way but a plain return. Each sleeps for a known time first.
#include <sys/sdt.h>
#include <ucontext.h>
#include <unistd.h>

#include <csetjmp>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "common.h"

extern "C" {

STEP int may_throw(int id) {
  usleep(5000);
  if (id % 2 == 1) throw std::runtime_error("odd");
  return id;
}

std::jmp_buf landing;

STEP void jumps_away() {
  usleep(5000);
  std::longjmp(landing, 1);  // NOLINT(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
}

[[gnu::noinline]] int tail_calls(unsigned microseconds) { return usleep(microseconds); }

STEP int recurse(int depth) {
  usleep(2000);
  return depth == 0 ? 0 : recurse(depth - 1) + 1;
}

ucontext_t home, fibers[2];
char stacks[2][1 << 16];

STEP int yields(int id) {
  swapcontext(&fibers[id], &home);
  return id + 10;
}

STEP void never_returns() { _exit(0); }

STEP int named(const char* text) { return text != nullptr ? 1 : 0; }
}

namespace {

int counter = -7;

void RunFibers() {
  for (int id = 0; id < 2; ++id) {
    getcontext(&fibers[id]);
    fibers[id].uc_stack = {.ss_sp = stacks[id], .ss_flags = 0, .ss_size = sizeof stacks[id]};
    fibers[id].uc_link = &home;
    makecontext(&fibers[id], reinterpret_cast<void (*)()>(yields), 1, id);
    swapcontext(&home, &fibers[id]);
  }
  usleep(5000);
  for (ucontext_t& fiber : fibers) swapcontext(&home, &fiber);
}

STEP void Query(const char* text, int16_t number, bool fails) {
  DTRACE_PROBE4(shop, query__start, text, number, counter, 42);
  usleep(5000);
  if (fails) throw std::runtime_error(text);
  DTRACE_PROBE(shop, query__done);
}

}  // namespace

int main(int count, char** /*words*/) {
  counter *= count;
  for (int id = 0; id < 4; ++id) {
    try {
      may_throw(id);
    } catch (const std::runtime_error&) {
      std::puts("caught");
    }
    try {
      Query("select", static_cast<int16_t>(-id), id == 1);
    } catch (const std::runtime_error&) {
      std::puts("failed");
    }
  }
  if (setjmp(landing) == 0) jumps_away();  // NOLINT(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
  result = tail_calls(5000 + count);
  int (*volatile through_pointer)(unsigned) = tail_calls;
  // The recorder learns only from the first of these where they return to.
  for (int turn = 0; turn < 100 * count; ++turn) result = through_pointer(10000);
  recurse(3);
  RunFibers();
  named(nullptr);
  named(reinterpret_cast<const char*>(8));  // NOLINT(performance-no-int-to-ptr)
  named(std::string(5000, 'x').c_str());
  // No code has touched the middle of this.
  alignas(1 << 16) static const char kFar[3 << 17] = {};
  named(kFar + (3 << 16));
  std::fflush(stdout);
  never_returns();
}
