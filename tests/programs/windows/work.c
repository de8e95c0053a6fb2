// Works in Windows code, in system calls, in a thread, in a fiber and in an exception handler.
#include <windows.h>

#define STEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static volatile unsigned long result;

static inline __attribute__((always_inline)) void add_up(void) {
  for (int turn = 0; turn < 100000000; turn++) result = result + turn;
}

STEP void burn(void) { add_up(); }

STEP void with_large_frame(int size) {
  volatile char fixed[9000];
  volatile char* flexible = __builtin_alloca(size);
  fixed[0] = flexible[0] = 1;
  burn();
}

STEP void read_zeros(void) {
  static char buffer[1 << 20];
  const HANDLE file = CreateFileA("Z:\\dev\\zero", GENERIC_READ, 0, NULL, OPEN_EXISTING, 0, NULL);
  DWORD count;
  for (int turn = 0; turn < 3000; turn++) ReadFile(file, buffer, sizeof buffer, &count, NULL);
}

STEP DWORD WINAPI worker(void* unused) {
  burn();
  read_zeros();
  return 0;
}

STEP void WINAPI in_fiber(void* back) {
  burn();
  SwitchToFiber(back);
}

STEP LONG WINAPI on_exception(EXCEPTION_POINTERS* pointers) {
  burn();
  pointers->ContextRecord->Rip += 2;
  return EXCEPTION_CONTINUE_EXECUTION;
}

STEP void fault(void) { __asm__ volatile("ud2"); }

int main(int argc, char** argv) {
  if (argc > 1) {
    DWORD count;
    WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), "ready\n", 6, &count, NULL);
    for (int turn = 0; turn < 2000 && GetFileAttributesA(argv[1]) != INVALID_FILE_ATTRIBUTES;
         turn++)
      burn();
    return 0;
  }
  with_large_frame(argc * 100);
  read_zeros();
  WaitForSingleObject(CreateThread(NULL, 0, worker, NULL, 0, NULL), INFINITE);
  SwitchToFiber(CreateFiber(0, in_fiber, ConvertThreadToFiber(NULL)));
  AddVectoredExceptionHandler(1, on_exception);
  fault();
  return 0;
}
