// Makes kernel events whose number, stack and duration are known. Usage: events MODE [ARGUMENT]
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static double milliseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

FRAME void ask_parent(void) { getppid(); }

// The pauses let a recorder that copies stacks keep up on a busy machine.
FRAME void make_calls(int count, int pause_every) {
  for (int i = 1; i <= count; i++) {
    ask_parent();
    if (i % pause_every == 0) usleep(10000);
  }
}

FRAME void spin(double duration) {
  const double end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + duration;
  while (milliseconds(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (volatile int i = 0; i < 20000; i++) continue;
  }
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile double asked_at, locked_at, napped;
static volatile pid_t locker_id;

FRAME void* nap(void* unused) {
  const double start = milliseconds(CLOCK_MONOTONIC);
  usleep(200000);
  napped = milliseconds(CLOCK_MONOTONIC) - start;
  return unused;
}

FRAME void* want_lock(void* unused) {
  asked_at = milliseconds(CLOCK_MONOTONIC);
  locker_id = gettid();
  pthread_mutex_lock(&mutex);
  locked_at = milliseconds(CLOCK_MONOTONIC);
  return unused;
}

FRAME void* wait_forever(void* unused) {
  pause();
  return unused;
}

FRAME void release_lock(void) { pthread_mutex_unlock(&mutex); }

static int sleeps(pid_t thread) {
  char text[512] = "";
  sprintf(text, "/proc/self/task/%d/stat", thread);
  const int file = open(text, O_RDONLY);
  const int found = read(file, text, sizeof text - 1) > 0 && strstr(text, ") S ") != NULL;
  close(file);
  return found;
}

// A busy machine stretches waits, so this prints what they took: the most that the nap can have
// taken, and the least and the most for the lock.
FRAME void block(void) {
  pthread_t sleeper, locker;
  pthread_mutex_lock(&mutex);
  pthread_create(&sleeper, NULL, nap, NULL);
  pthread_create(&locker, NULL, want_lock, NULL);
  while (locker_id == 0 || !sleeps(locker_id)) usleep(100);
  const double blocked_at = milliseconds(CLOCK_MONOTONIC);
  usleep(300000);
  const double least = milliseconds(CLOCK_MONOTONIC) - blocked_at;
  release_lock();
  pthread_join(sleeper, NULL);
  pthread_join(locker, NULL);
  printf("%f %f %f\n", napped, least, locked_at - asked_at);
}

FRAME void* compete(void* unused) {
  spin(150);
  return unused;
}

// Two threads share one CPU. Prints the CPU time of the process.
FRAME void crowd(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  pthread_t other;
  pthread_create(&other, NULL, compete, NULL);
  compete(NULL);
  pthread_join(other, NULL);
  printf("%f\n", milliseconds(CLOCK_PROCESS_CPUTIME_ID));
}

FRAME int use_file(const char* name) {
  enum { SIZE = 65536 };
  const char* path = strdupa(name);  // A copy of the stack then holds it.
  char* bytes = aligned_alloc(4096, SIZE);
  memset(bytes, 1, SIZE);
  const int file = open(path, O_CREAT | O_RDWR, 0600);
  const int done =
      write(file, bytes, SIZE) == SIZE && !fsync(file) && pread(file, bytes, 1234, 0) > 0;
  return !done || close(file) || unlink(path);
}

FRAME void touch_page(void) {
  volatile char* page = mmap(NULL, 12288, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  page[5] = 1;
  printf("%lu\n", (unsigned long)page + 5);
}

FRAME int await_byte(const char* fifo) {
  char byte;
  const int file = open(fifo, O_RDWR);
  printf("%d is ready\n", getpid());
  return read(file, &byte, 1) != 1;
}

FRAME int send_byte(const char* fifo) { return write(open(fifo, O_RDWR), "x", 1) != 1; }

FRAME void* in_old_thread(void* fifo) {
  await_byte(fifo);
  spin(100);
  return NULL;
}

FRAME void* in_new_thread(void* unused) { return compete(unused); }

FRAME void in_child(void) { exit(compete(NULL) != NULL); }

// Has a thread and a child before the byte arrives, and starts one more of each after it.
FRAME void grow(char* fifo) {
  int gate[2];
  char byte;
  if (pipe(gate)) return;
  if (fork() == 0) {
    close(gate[1]);
    if (read(gate[0], &byte, 1) == 0) in_child();
  }
  pthread_t thread;
  pthread_create(&thread, NULL, in_old_thread, fifo);
  pthread_join(thread, NULL);
  close(gate[1]);
  pthread_create(&thread, NULL, in_new_thread, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) in_child();
  while (wait(NULL) > 0) continue;
}

FRAME int main(int count, char** words) {
  setbuf(stdout, NULL);
  const char* mode = count > 1 ? words[1] : "";
  if (!strcmp(mode, "calls")) make_calls(atoi(words[2]), 100);
  if (!strcmp(mode, "storm")) make_calls(atoi(words[2]), 1 << 30);
  if (!strcmp(mode, "block")) block();
  if (!strcmp(mode, "crowd")) crowd();
  if (!strcmp(mode, "fault")) touch_page();
  if (!strcmp(mode, "grow")) grow(words[2]);
  if (!strcmp(mode, "file")) return use_file(words[2]);
  if (!strcmp(mode, "await")) return await_byte(words[2]);
  if (!strcmp(mode, "send") && send_byte(words[2])) return 1;
  if (!strcmp(mode, "send") || !strcmp(mode, "hang")) {
    puts("ready");
    wait_forever(NULL);
  }
  return 0;
}
