// Holds a few large blocks, many small ones and a mapping, and frees others again.
#include <stdlib.h>
#include <sys/mman.h>

#include "common.h"

static void* volatile block;

STEP void load_texture(void) { block = malloc(100000); }
STEP void add_glyph(void) { block = malloc(24); }
STEP void use_scratch(void) { free(block = malloc(90000)); }

STEP void map_cache(void) {
  block = mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

STEP void draw_page(void) {
  for (int i = 0; i < 10; i++) load_texture();
  for (int i = 0; i < 500; i++) add_glyph();
  for (int i = 0; i < 2000; i++) use_scratch();
}

int main(void) {
  map_cache();
  draw_page();
}
