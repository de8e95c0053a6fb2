// Usage: heap SCENE...; each scene allocates amounts that the tests know.
#define _GNU_SOURCE
#include "cairn/heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define REQUIRE(condition) \
  if (!(condition)) exit(fprintf(stderr, "failed: %s\n", #condition))

enum { kPage = 64 << 10 };
static void* volatile kept;
static void* volatile blocks[1000];

static void say(const char* text) { REQUIRE(write(1, text, strlen(text)) > 0); }

static void await_file(const char* path) {
  while (access(path, F_OK) != 0) usleep(1000);
}

STEP void leak(void) {
  for (int i = 0; i < 100; i++) kept = malloc(1000);
}

STEP void fill_cache(void) {
  for (int i = 0; i < 50; i++) blocks[i] = calloc(4, 512);
}

STEP void empty_cache(void) {
  for (int i = 0; i < 50; i++) free(blocks[i]);
}

// malloc maps a block of this size.
STEP void spike(void) { free(kept = malloc(50000000)); }

STEP void map_and_trim(void) {
  char* region = mmap(0, 16 * kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(region + 4 * kPage, 2 * kPage);
  munmap(region + 15 * kPage, kPage);
  REQUIRE(munmap(region + 1, kPage) != 0);
}

STEP void remap(void) {
  void* region = mmap(0, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  kept = mremap(region, kPage, 3 * kPage, MREMAP_MAYMOVE);
}

STEP void commit(char* region) {
  mprotect(region, 2 * kPage, PROT_READ | PROT_WRITE);
  mprotect(region, 3 * kPage, PROT_READ);
  mmap(region + 8 * kPage, 4 * kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

STEP void reserve(void) {
  char* region = mmap(0, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  region = mremap(region, 1 << 30, 3 << 29, MREMAP_MAYMOVE);
  commit(region);
  mmap(region + 8 * kPage, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

STEP void grow(void) {
  static volatile size_t too_much = SIZE_MAX / 2;
  kept = 0;
  for (size_t size = 16; size <= 1 << 20; size *= 2) kept = realloc(kept, size);
  REQUIRE(realloc(kept, too_much) == 0 && errno == ENOMEM);
}

STEP void align(void) {
  void* block = 0;
  REQUIRE(posix_memalign(&block, 256, 1) == 0 && posix_memalign(&block, 3, 5000) == EINVAL);
  free(block);
  free(kept = aligned_alloc(64, 640));
  kept = memalign(8, 20);
  kept = valloc(4000);
  kept = reallocarray(0, 10, 7);
}

STEP void* release_gifts(void* unused) {
  for (int i = 100; i < 600; i++) free(blocks[i]);
  return unused;
}

STEP void give(void) {
  for (int i = 100; i < 610; i++) blocks[i] = malloc(30);
}

STEP void dive(int depth) {
  if (depth > 1) return dive(depth - 1);
  for (int i = 0; i < 20; i++) kept = malloc(77);
}

STEP void* pool_get(char* pool, size_t size) {
  static size_t used;
  char* block = pool + used;
  used += size;
  cairn_heap_allocated("nodes", block, size);
  return block;
}

STEP void use_pool(void) {
  static char pool[4096];
  for (int i = 0; i < 3; i++) pool_get(pool, 100);
  cairn_heap_released_all("nodes");
  for (int i = 0; i < 5; i++) kept = pool_get(pool, 48);
  cairn_heap_released("nodes", kept);
}

STEP void known(void) {
  leak();
  fill_cache();
  map_and_trim();
  remap();
  reserve();
  grow();
  align();
  give();
  pthread_t thread;
  pthread_create(&thread, 0, release_gifts, 0);
  pthread_join(thread, 0);
  dive(1000);
  use_pool();
  spike();
  empty_cache();
}

// An allocator that has told Cairn nothing.
static jmp_buf out_of_room;

STEP void* slab_get(int* used, size_t size) {
  static char slab[1 << 16];
  if (size > sizeof slab) longjmp(out_of_room, 1);
  return slab + (*used += size);
}

STEP void slab_put(int* used, void* block) { result = *used + (uintptr_t)block; }

STEP void fill_slab(int* used) {
  for (int i = 0; i < 9; i++) kept = slab_get(used, 40);
}

STEP void use_slab(void) {
  static int used;
  if (!setjmp(out_of_room)) slab_get(&used, 1 << 20);
  fill_slab(&used);
  slab_put(&used, kept);
}

// Threads that share an arena keep being given the addresses that the others' realloc left.
STEP void* churn(void* unused) {
  for (int i = 0; i < 20000; i++) {
    void* volatile block = malloc(2000);
    block = realloc(block, 3000 + i % 2 * 4000);
    free(block);
  }
  return unused;
}

STEP void* brief(void* unused) { return kept = malloc(11), unused; }

static void* named(void* unused) {
  brief(unused);
  pthread_setname_np(pthread_self(), "worker");
  leak();
  return unused;
}

static void run_threads(int count, void* (*body)(void*)) {
  pthread_t threads[4];
  for (int i = 0; i < count; i++) pthread_create(&threads[i], 0, body, 0);
  for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
}

static pthread_barrier_t gathered;

STEP void* in_crowd(void* unused) {
  kept = malloc(13);
  pthread_barrier_wait(&gathered);
  return unused;
}

static void crowd(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 << 10);
  mallopt(M_ARENA_MAX, 1);
  pthread_barrier_init(&gathered, 0, 1001);
  pthread_t thread;
  for (int i = 0; i < 1000; i++) REQUIRE(pthread_create(&thread, &small, in_crowd, 0) == 0);
  pthread_barrier_wait(&gathered);
}

STEP void in_child(void) { kept = malloc(333); }

static void family(void) {
  fill_cache();
  for (int i = 0; i < 4; i++) {
    if (fork() > 0) continue;
    empty_cache();
    in_child();
    if (i == 0) execle("/proc/self/exe", "heap", "leak", (char*)0, (char*[]){0});
    _exit(0);
  }
  while (wait(0) > 0) continue;
}

STEP void in_handler(int signal) { kept = malloc(signal); }

STEP void signalled(void) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, 0);
  for (int i = 0; i < 10; i++) raise(SIGUSR1);
}

STEP void flood(void) {
  say("flooding\n");
  for (int i = 0; i < 400000; i++) free(kept = malloc(24));
  say("flooded\n");
}

#ifndef STATIC
STEP void call_plugin(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW);
  REQUIRE(plugin);
  for (int i = 0; i < 30; i++) ((void (*)(void))dlsym(plugin, "run"))();
  dlclose(plugin);
}
#endif

static pthread_t main_thread;

static void* outlive_main(void* unused) {
  pthread_join(main_thread, 0);
  say("waiting\n");
  await_file("go");
  leak();
  return unused;
}

static void leave_main(void) {
  pthread_t thread;
  main_thread = pthread_self();
  pthread_create(&thread, 0, outlive_main, 0);
  pthread_exit(0);
}

int main(int count, char** words) {
  for (char** scene = words + 1; scene < words + count; scene++) {
    if (!strcmp(*scene, "wait")) say("waiting\n"), await_file("go");
    if (!strcmp(*scene, "known")) known();
    if (!strcmp(*scene, "leak")) leak();
    if (!strcmp(*scene, "slab")) use_slab();
    if (!strcmp(*scene, "race")) mallopt(M_ARENA_MAX, 1), run_threads(4, churn);
    for (int i = 0; i < 50 && !strcmp(*scene, "brief"); i++) run_threads(4, brief);
    if (!strcmp(*scene, "named")) run_threads(1, named);
    if (!strcmp(*scene, "crowd")) crowd();
    if (!strcmp(*scene, "leave")) leave_main();
    if (!strcmp(*scene, "family")) family();
    if (!strcmp(*scene, "signal")) signalled();
    if (!strcmp(*scene, "flood")) flood();
    if (!strcmp(*scene, "crash")) raise(SIGKILL);
    if (!strcmp(*scene, "shell")) REQUIRE(system("echo ran") == 0);
#ifndef STATIC
    if (strchr(*scene, '/')) call_plugin(*scene);
#endif
  }
}
