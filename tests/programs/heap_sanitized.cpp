// It is built with a sanitizer, which finds nothing unless an argument asks for a leak.
#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "common.h"

extern "C" const char* __asan_default_options() { return "detect_stack_use_after_return=1"; }

static void* volatile kept[200];

STEP void hold(int first) {
  for (int i = first; i < first + 100; i++) kept[i] = i % 2 == 0 ? malloc(500) : new char[500];
}

STEP void lose() { result = ~reinterpret_cast<unsigned long>(malloc(77)); }

int main(int count, char**) {
  std::thread other(hold, 100);
  hold(0);
  other.join();
  try {
    if (dlopen("libresolv.so.2", RTLD_NOW) != nullptr) throw std::runtime_error("loaded");
    return 2;
  } catch (const std::exception&) {
    if (count > 1) std::thread(lose).join();
  }
}
