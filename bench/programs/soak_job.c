// Usage: soak_job copy PATH NUMBER   writes this program to PATH, as another binary for each NUMBER
//        soak_job work               runs for a moment in its own code
//        soak_job generate           the same in generated code, which it names in a perf map
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// It refers to nothing outside itself, so a copy of it runs anywhere.
__attribute__((noipa, section("spinning"))) void soak_spin(long rounds) {
  for (volatile long round = 0; round < rounds; ++round) continue;
}
extern const char __start_spinning[], __stop_spinning[];

enum { kRounds = 5000000 };

// Changes the build ID, so that nothing can take two copies for one binary.
static int copy(const char* path, long number) {
  static char bytes[1 << 20];
  const ssize_t size = read(open("/proc/self/exe", O_RDONLY), bytes, sizeof bytes);
  const struct {
    Elf64_Nhdr header;
    char name[4];
  } note = {{4, 20, NT_GNU_BUILD_ID}, "GNU"};
  char* found = size > 0 ? memmem(bytes, size, &note, sizeof note) : NULL;
  if (found == NULL) return 1;
  memcpy(found + sizeof note, &number, sizeof number);
  return write(open(path, O_WRONLY | O_CREAT | O_EXCL, 0755), bytes, size) != size;
}

static int generate(void) {
  const size_t size = __stop_spinning - __start_spinning;
  char* code =
      mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char path[32];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  if (code == MAP_FAILED || map == NULL) return 1;
  memcpy(code, __start_spinning, size);
  __builtin___clear_cache(code, code + size);
  fprintf(map, "%lx %zx soak_generated\n", (unsigned long)code, size);
  fclose(map);
  ((void (*)(long))code)(4 * kRounds);
  return 0;
}

int main(int argc, char** argv) {
  if (argc == 4 && strcmp(argv[1], "copy") == 0) return copy(argv[2], atol(argv[3]));
  if (argc == 2 && strcmp(argv[1], "generate") == 0) return generate();
  soak_spin(kRounds);
}
