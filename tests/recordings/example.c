// The program of the recordings here, which were recorded with:
//   cairn record --heap --on FileClose --stackwalk
//   Profile+CSwitch+ReadyThread+FileWrite+major-faults
//     --stackwalk VirtualAlloc+syscalls:sys_enter_getppid --stackwalk uprobe:./example:spin --
//     ./example
#include <cairn/label.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void* volatile kept;
static volatile long turns;

__attribute__((noinline)) void* spin(void* unused) {
  CAIRN_LABEL("Spinning");
  while (turns < 10000000) turns = turns + 1;
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, spin, NULL);
  pthread_join(thread, NULL);
  kept = malloc(1000);
  free(kept);
  kept = malloc(24);
  const int file = open("/dev/null", O_WRONLY);
  getppid();
  return write(file, "seven..", 7) == 7 ? close(file) : 1;
}
