// Usage: heap_libraries PLUGIN...; runs each, in a process with a long list of mappings. Prints the
// size of that list, and how many bytes its parent read meanwhile.
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static long read_by_parent(void) {
  char path[64];
  long bytes = -1;
  sprintf(path, "/proc/%d/io", getppid());
  FILE* file = fopen(path, "r");
  return file && fscanf(file, "rchar: %ld", &bytes) == 1 ? bytes : -1;
}

int main(int count, char** words) {
  const long page = getpagesize();
  char* region = mmap(0, 10000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < 10000; i += 2) mprotect(region + i * page, page, PROT_READ);
  long size = 0;
  for (FILE* maps = fopen("/proc/self/maps", "r"); getc(maps) != EOF;) size++;
  const long before = read_by_parent();
  for (int i = 1; i < count; i++) ((void (*)(void))dlsym(dlopen(words[i], RTLD_NOW), "run"))();
  printf("%ld %ld\n", size, read_by_parent() - before);
  return before < 0;
}
