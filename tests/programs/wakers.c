// Usage: wakers CASE. One thread waits in `await`, and is woken in the way that CASE names.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum { ROUNDS = 40, PAGE = 4096 };

static int descriptor;
static char* pages;
static _Atomic int received;

static int socket_to_itself(void) {
  const int own = socket(AF_INET, SOCK_DGRAM, 0);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  if (bind(own, (struct sockaddr*)&address, size) ||
      getsockname(own, (struct sockaddr*)&address, &size) ||
      connect(own, (struct sockaddr*)&address, size)) {
    _exit(1);
  }
  return own;
}

STEP void await(void* buffer, size_t size) { result = read(descriptor, buffer, size); }
STEP void await_cpu(void) {
  clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &(struct timespec){.tv_nsec = 5000000}, NULL);
}

// Keeps its CPU busy, and runs the softirqs that are due each time that it sends.
STEP void* stand_by(void* unused) {
  const int own = socket_to_itself();
  for (char byte = 0;;) result = write(own, &byte, 1) + read(own, &byte, 1);
}

// On a busy machine, packets that were sent without waiting would queue up, and wake nobody.
STEP void* send_packets(void* unused) {
  for (int sent = 0;; sent++) {
    while (received < sent) usleep(500);
    result = usleep(2000) + write(descriptor, "", 1);
  }
}

STEP void* touch_pages(void* unused) {
  for (int i = 0; i < ROUNDS; i++) result = usleep(2000) + *(volatile char*)(pages + i * PAGE);
  return NULL;
}

static int serve_faults(void) {
  descriptor = syscall(SYS_userfaultfd, 0);
  pages = mmap(NULL, ROUNDS * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct uffdio_api api = {.api = UFFD_API};
  struct uffdio_register area = {{(__u64)pages, ROUNDS * PAGE}, UFFDIO_REGISTER_MODE_MISSING};
  if (ioctl(descriptor, UFFDIO_API, &api) || ioctl(descriptor, UFFDIO_REGISTER, &area)) return 77;
  pthread_t thread;
  pthread_create(&thread, NULL, touch_pages, NULL);
  for (int i = 0; i < ROUNDS; i++) {
    struct uffd_msg message;
    await(&message, sizeof message);
    struct uffdio_zeropage page = {.range = {(__u64)pages + i * PAGE, PAGE}};
    ioctl(descriptor, UFFDIO_ZEROPAGE, &page);
  }
  return 0;
}

STEP void await_child(void) { result = wait(NULL); }

static void* outlive_main_thread(void* unused) {
  pthread_setname_np(pthread_self(), "last");
  usleep(10000 * SLOWDOWN);
  return (void*)syscall(SYS_exit, 0);
}

// A thread that ends after its main thread gives up its ID before it wakes the parent.
static int await_children(void) {
  for (int i = 0; i < ROUNDS; i++) {
    if (fork() == 0) {
      pthread_create(&(pthread_t){0}, NULL, outlive_main_thread, NULL);
      syscall(SYS_exit, 0);
    }
    await_child();
  }
  return 0;
}

int main(int count, char** words) {
  if (!strcmp(words[1], "exit")) return await_children();
  if (!strcmp(words[1], "fault")) return serve_faults();
  descriptor = socket_to_itself();
  const int by_timer = !strcmp(words[1], "timeout");
  const int by_cpu = !strcmp(words[1], "cpu-time");
  if (by_timer) {
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    // This kind of timer fires in a softirq.
    const struct timeval timeout = {.tv_usec = 1000};
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  }
  pthread_t thread;
  pthread_create(&thread, NULL, by_timer || by_cpu ? stand_by : send_packets, NULL);
  for (; received < ROUNDS; received++) by_cpu ? await_cpu() : await(&(char){0}, 1);
  return 0;
}
