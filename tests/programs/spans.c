// Uses all of cairn/span.h. It is C and C++. The first argument names a scene.
#include <cairn/span.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "common.h"

static int evaluations;
static const char* counted(const char* text) { return evaluations++, text; }

STEP static void burn(int ms) { BURN_MS(ms); }

STEP static void serve(int id, const char* user, int ms) {
  CAIRN_SPANF("GET /item/%d", id);
  cairn_tag("user", user);
  CAIRN_TAGF("request", "%d", id);
  {
    CAIRN_SPAN(counted("render"));
    burn(ms);
  }
  CAIRN_MARKF("sent %d", id);
}

static void* finish(void* key) {
  cairn_span_end(key);
  return 0;
}

STEP static void set_up(void) {
  BURN_MS(100);
  usleep(100000);
  cairn_mark("unseen");
}

int main(int count, char** words) {
  const char* scene = count > 1 ? words[1] : "";
  if (!strcmp(scene, "attach")) {
    while (!cairn_is_recording()) usleep(1000);
    usleep(500000);
  }
  if (!strcmp(scene, "pause")) {
    burn(50);
    cairn_pause_recording();
    set_up();
    cairn_resume_recording();
    burn(50);
    return 0;
  }
  if (!strcmp(scene, "save")) {
    burn(50);
    for (int turn = 0; turn < 100; turn++) cairn_save_recording("too slow");
    return 0;
  }
  for (int id = 0; id < 20; id++) serve(id, id % 2 ? "ann" : "bob", id % 2 ? 45 : 15);
  cairn_tag("user", 0);
  cairn_mark("idle");
  pthread_t thread;
  cairn_span_begin(words, "handed over");
  pthread_create(&thread, 0, finish, words);
  pthread_join(thread, 0);
  cairn_span_begin(&count, "never ended");
  printf("%d evaluations\n", evaluations);
  return 0;
}
