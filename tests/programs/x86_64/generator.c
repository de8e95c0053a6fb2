// Generates two functions in turn at one address, which call `burn` and `burn_again`.
// Usage: generator map|dump|none, for the file that names them.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

STEP void burn(void) { BURN_MS(500); }
STEP void burn_again(void) { BURN_MS(500); }

static void add_to_dump(int file, void* code, uint64_t size, const char* name) {
  static uint64_t index;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const struct {
    uint32_t type, size;
    uint64_t time;
    uint32_t pid, tid;
    uint64_t address, code, code_size, index;
  } load = {0,
            sizeof load + strlen(name) + 1 + size,
            now.tv_sec * 1000000000ULL + now.tv_nsec,
            getpid(),
            gettid(),
            (uint64_t)code,
            (uint64_t)code,
            size,
            index++};
  result = write(file, &load, sizeof load) + write(file, name, strlen(name) + 1);
  result = write(file, code, size);
}

STEP int main(int count, char** words) {
  const char mode = count > 1 ? words[1][0] : 'n';
  char path[64];
  sprintf(path, mode == 'd' ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
  const int file = mode == 'n' ? -1 : open(path, O_CREAT | O_RDWR, 0644);
  if (mode == 'd') {
    const uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, getpid()};
    result = write(file, header, sizeof header);
    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
  }
  char* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  usleep(500000 * (SLOWDOWN - 1));  // Under an emulator, the recorder is still busy with the start.
  for (int second = 0; second < 2; second++) {
    // sub rsp, room; call rdi; add rsp, room; ret
    const char room = second ? 0x48 : 0x18;
    const char bytes[] = {0x48, 0x83, 0xec, room, 0xff, 0xd7, 0x48, 0x83, 0xc4, room, 0xc3};
    const char* name = second ? "made second" : "made first";
    memcpy(code, bytes, sizeof bytes);
    if (mode == 'd') add_to_dump(file, code, sizeof bytes, name);
    if (mode == 'm') dprintf(file, "%lx %zx %s\n", (uintptr_t)code, sizeof bytes, name);
    ((void (*)(void (*)(void)))code)(second ? burn_again : burn);
    usleep(200000 *
           SLOWDOWN);  // Generated code is read from the process, a moment after each sample.
  }
  return 0;
}
