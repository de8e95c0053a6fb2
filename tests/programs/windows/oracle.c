// Usage: oracle MODULE ADDRESSES
// Prints what RtlVirtualUnwind makes of each address. Register N points at byte N << 20 of a
// buffer in which each word holds its own address, so the results are offsets in that buffer.
#include <stdio.h>
#include <windows.h>

enum { REGISTERS = 16, WORDS = (REGISTERS + 2) << 17 };

int main(int argc, char** argv) {
  const DWORD64 base = (DWORD64)LoadLibraryA(argv[1]);
  DWORD64* words = malloc(WORDS * sizeof *words);
  for (int i = 0; i < WORDS; i++) words[i] = (DWORD64)&words[i];
  const DWORD64 origin = (DWORD64)words + (1 << 20);
  FILE* addresses = fopen(argv[2], "r");
  for (unsigned address; fscanf(addresses, "%u", &address) == 1;) {
    CONTEXT context = {0};
    DWORD64* registers = &context.Rax;
    for (int i = 0; i < REGISTERS; i++) registers[i] = origin + (i << 20);
    DWORD64 found_base, frame;
    void* data;
    RUNTIME_FUNCTION* entry = RtlLookupFunctionEntry(base + address, &found_base, NULL);
    if (!entry) return 1;
    RtlVirtualUnwind(0, base, base + address, entry, &context, &data, &frame, NULL);
    for (int i = 0; i < REGISTERS; i++) printf("%d ", (int)(registers[i] - origin));
    printf("%d\n", (int)(context.Rip - origin));
  }
  return 0;
}
