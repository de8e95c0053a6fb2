// Uses every form of new and delete, and catches what new throws.
#include <cstdint>
#include <cstdio>
#include <new>
#include <vector>

#include "common.h"

static void* volatile kept;
static volatile size_t too_much = SIZE_MAX / 2;

static void* Keep(void* block) {
  kept = block;
  return block;
}

extern "C" STEP void every_form() {
  const std::align_val_t wide{128};
  operator delete(Keep(operator new(1)));
  operator delete[](Keep(operator new[](2)));
  operator delete(Keep(operator new(4, std::nothrow)), 4);
  operator delete[](Keep(operator new[](8, std::nothrow)), std::nothrow);
  operator delete(Keep(operator new(16, wide)), wide);
  operator delete[](Keep(operator new[](32, wide)), 32, wide);
  operator delete(Keep(operator new(64, wide, std::nothrow)), wide, std::nothrow);
  kept = operator new[](128, wide, std::nothrow);
}

extern "C" STEP void after_throw() { kept = new char[500]; }

extern "C" STEP void fill_vector() {
  auto* numbers = new std::vector<int>(1000);
  kept = numbers->data();
}

int main() {
  every_form();
  try {
    kept = new char[too_much];
  } catch (const std::bad_alloc&) {
    std::puts("caught");
  }
  after_throw();
  fill_vector();
}
