// Usage: heap_bypass HOW PLUGIN; allocates and frees by ways that do not look malloc up as usual.
// With PLUGIN defined, it is that library.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"

#ifdef PLUGIN
STEP void* plugin_make(void) { return malloc(50); }
STEP void plugin_free(void* block) { free(block); }
STEP char* plugin_copy(void) { return strdup("text"); }
__attribute__((constructor)) STEP void plugin_start(void) { result = (unsigned long)calloc(1, 7); }
#else
void* __libc_malloc(size_t size);
void __libc_free(void* block);

STEP void* host_make(void) { return malloc(30); }
STEP void* make_by(void* (*function)(size_t)) { return function(11); }

int main(int count, char** words) {
  const int is_apart = count > 2 && !strcmp(words[1], "dlmopen");
  const int when = !strcmp(words[1], "lazy") ? RTLD_LAZY : RTLD_NOW;
  for (int round = 0; round < 3; round++) {
    void* plugin =
        is_apart ? dlmopen(LM_ID_NEWLM, words[2], when) : dlopen(words[2], when | RTLD_DEEPBIND);
    if (!plugin) return 1;
    void* (*make)(void) = dlsym(plugin, "plugin_make");
    void (*release)(void*) = dlsym(plugin, "plugin_free");
    for (int i = 0; i < 10; i++) make();
    release(is_apart ? make() : host_make());
    ((char* (*)(void))dlsym(plugin, "plugin_copy"))();
    make_by(dlsym(plugin, "malloc"));
    dlclose(plugin);
  }
  __libc_free(host_make());
  make_by(__libc_malloc);
}
#endif
