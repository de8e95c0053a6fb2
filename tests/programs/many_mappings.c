// Usage: many_mappings [COUNT]. Maps executable memory that many times.
#include <stdlib.h>
#include <sys/mman.h>

int main(int count, char** words) {
  for (int left = count > 1 ? atoi(words[1]) : 100000; left > 0; left--) {
    munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  }
  return 0;
}
