// Preloaded into Cairn, it stands in for a machine that misbehaves. While the file `clock-step`
// holds a number, the real-time clock is so many seconds off. While `slow-disk` exists, renames are
// slow.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* time) {
  int (*real)(clockid_t, struct timespec*) = dlsym(RTLD_NEXT, "clock_gettime");
  const int result = real(clock, time);
  FILE* file = clock == CLOCK_REALTIME ? fopen("clock-step", "r") : NULL;
  if (!file) return result;
  char seconds[32];
  if (fgets(seconds, sizeof seconds, file)) time->tv_sec += atol(seconds);
  fclose(file);
  return result;
}

int renameat(int old_folder, const char* old, int new_folder, const char* new) {
  int (*real)(int, const char*, int, const char*) = dlsym(RTLD_NEXT, "renameat");
  if (access("slow-disk", F_OK) == 0) sleep(1);
  return real(old_folder, old, new_folder, new);
}
