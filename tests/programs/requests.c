// Requests with known times and causes, and locks with known holders. The first argument names a
// scene.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static volatile int is_held, is_wanted;

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int is_in_futex(long tid) {
  char text[64];
  snprintf(text, sizeof text, "/proc/self/task/%ld/syscall", tid);
  const int file = open(text, O_RDONLY);
  memset(text, 0, sizeof text);
  const int is_read = read(file, text, sizeof text - 1) > 0;
  close(file);
  return is_read && strtol(text, 0, 10) == SYS_futex;
}

static void start(void* (*routine)(void*), int count) {
  for (pthread_t thread; count-- > 0;) pthread_create(&thread, 0, routine, 0);
}

STEP static void flush_table(void) { usleep(60000); }

STEP static void* hold_table(void* unused) {
  pthread_mutex_lock(&table_lock);
  is_held = 1;
  while (!is_wanted || !is_in_futex(getpid())) usleep(100);
  flush_table();
  pthread_mutex_unlock(&table_lock);
  return unused;
}

STEP static void compute(void) { BURN_MS(30); }

STEP static void update_table(void) {
  is_wanted = 1;
  pthread_mutex_lock(&table_lock);
  pthread_mutex_unlock(&table_lock);
}

static double inner_ms;

STEP int handle(int id, const char* path) {
  const double begun = now_ms();
  if (id == 700) compute();
  if (id == 1400) update_table();
  for (int turn = 0; turn < 5000; turn++) result = result + path[0];
  inner_ms = now_ms() - begun;
  return id % 2 ? -id : id;
}

// It prints each request's time as seen from inside and from outside.
static void serve(void) {
  for (int id = 0; id < 2000; id++) {
    if (id == 1400) start(hold_table, 1);
    while (id == 1400 && !is_held) usleep(100);
    char path[32];
    snprintf(path, sizeof path, "/item/%d", id);
    const double begun = now_ms();
    handle(id, path);
    printf("%f %f\n", inner_ms, now_ms() - begun);
  }
}

STEP static void* await_work(void* unused) {
  pthread_mutex_lock(&queue_lock);
  pthread_cond_wait(&has_work, &queue_lock);
  return unused;
}

STEP static void* use_table(void* unused) {
  pthread_mutex_lock(&table_lock);
  pthread_mutex_unlock(&table_lock);
  return unused;
}

static void crowd(void) {
  start(await_work, 16);
  usleep(400000);
  pthread_mutex_lock(&table_lock);
  start(use_table, 8);
  usleep(300000 * SLOWDOWN);
  pthread_mutex_unlock(&table_lock);
  usleep(100000);
}

static volatile long crossed[2];

STEP static void take_both(pthread_mutex_t* first, pthread_mutex_t* second) {
  pthread_mutex_lock(first);
  pthread_barrier_wait(&barrier);
  crossed[first == &table_lock] = syscall(SYS_gettid);
  pthread_mutex_lock(second);
}

static void* table_first(void* unused) { return take_both(&table_lock, &index_lock), unused; }
static void* index_first(void* unused) { return take_both(&index_lock, &table_lock), unused; }

static void deadlock(int stays) {
  pthread_barrier_init(&barrier, 0, 2);
  start(table_first, 1);
  start(index_first, 1);
  while (!is_in_futex(crossed[0]) || !is_in_futex(crossed[1])) usleep(1000);
  puts("stuck");
  fflush(stdout);
  usleep(100000);
  if (stays) pause();
}

// The locks change hands all the time, but are always taken in one order.
static void* take_in_order(void* unused) {
  for (int round = 0; round < 6; round++) {
    if (round % 2) pthread_mutex_lock(&table_lock);
    pthread_mutex_lock(&index_lock);
    usleep(11000);
    pthread_mutex_unlock(&index_lock);
    if (round % 2) pthread_mutex_unlock(&table_lock);
  }
  pthread_barrier_wait(&barrier);
  return unused;
}

static volatile long queued;

static void* come_late(void* unused) {
  queued = syscall(SYS_gettid);
  return use_table(unused);
}

static void* hold_for_two(void* unused) {
  pthread_mutex_lock(&table_lock);
  start(come_late, 1);
  while (!is_in_futex(queued)) usleep(100);
  is_held = 1;
  while (!is_wanted || !is_in_futex(getpid())) usleep(100);
  flush_table();
  pthread_mutex_unlock(&table_lock);
  return unused;
}

// The request is woken by a thread that has held the lock only for a moment.
static void queue_up(void) {
  start(hold_for_two, 1);
  while (!is_held) usleep(100);
  handle(1400, "/");
}

static void cross_files(void) {
  int there[2];
  int back[2];
  if (pipe(there) || pipe(back)) exit(1);
  const int is_child = fork() == 0;
  char byte = 0;
  flock(open(is_child ? "a.lock" : "b.lock", O_CREAT | O_RDWR, 0600), LOCK_EX);
  if (write(is_child ? back[1] : there[1], "", 1) != 1 ||
      read(is_child ? there[0] : back[0], &byte, 1) != 1)
    exit(1);
  if (is_child) alarm(2 * SLOWDOWN);
  flock(open(is_child ? "b.lock" : "a.lock", O_RDWR), LOCK_EX);
  wait(0);
}

int main(int count, char** words) {
  const char* scene = count > 1 ? words[1] : "";
  if (!strcmp(scene, "serve")) serve();
  if (!strcmp(scene, "queue")) queue_up();
  if (!strcmp(scene, "crowd")) crowd();
  if (!strcmp(scene, "deadlock")) deadlock(count > 2);
  if (!strcmp(scene, "files")) cross_files();
  if (!strcmp(scene, "ordered")) {
    pthread_barrier_init(&barrier, 0, 5);
    start(take_in_order, 4);
    pthread_barrier_wait(&barrier);
  }
  return 0;
}
