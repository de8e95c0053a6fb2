/* Spans, marks and tags for `cairn record`, in C and C++ with GCC or Clang. There is nothing to
 * link. While nobody records, each costs a load and a branch.
 *
 *   void serve(struct request* request) {
 *     cairn_tag("user", request->user);
 *     CAIRN_SPANF("GET %s", request->path);
 *     ...
 *   }
 *
 * Texts are copied at once, and cut at about 400 bytes. Define CAIRN_NO_SPANS to compile all of
 * this out. */
#ifndef CAIRN_SPAN_H
#define CAIRN_SPAN_H

/* NOLINTBEGIN */
#include <stdio.h>

/* Programs have this name, and those of the probes below, compiled in. They can never change. */
#define CAIRN_SPAN_SECTION ".cairn_span"

#define CAIRN_SPAN_INLINE static __inline__ __attribute__((always_inline, unused))

#if defined(CAIRN_NO_SPANS) || !defined(__ELF__) || !defined(__LP64__) || \
    !(defined(__x86_64__) || defined(__aarch64__))
#define CAIRN_SPAN_WATCHERS 0
#define CAIRN_SPAN_PROBE(name, first, second) ((void)(first), (void)(second))
#else

/* The kernel counts the probes that are in place in this variable, which each binary has once. It
 * starts a page: some linkers map a page of the file twice, and the kernel would count in the wrong
 * copy. */
#if defined(__x86_64__)
#define CAIRN_SPAN_PAGE 4096
#else
#define CAIRN_SPAN_PAGE 65536
#endif
#ifdef __cplusplus
extern "C" {
#endif
extern volatile unsigned short cairn_span_watchers;
__attribute__((weak, used, visibility("hidden"), aligned(CAIRN_SPAN_PAGE),
               section(CAIRN_SPAN_SECTION))) volatile unsigned short cairn_span_watchers = 0;
#ifdef __cplusplus
}
#endif
#define CAIRN_SPAN_WATCHERS cairn_span_watchers

#if defined(__x86_64__)
#define CAIRN_SPAN_OPERANDS "8@%%rdi 8@%%rsi"
#define CAIRN_SPAN_FIRST "rdi"
#define CAIRN_SPAN_SECOND "rsi"
#else
#define CAIRN_SPAN_OPERANDS "8@x0 8@x1"
#define CAIRN_SPAN_FIRST "x0"
#define CAIRN_SPAN_SECOND "x1"
#endif

/* A USDT probe of the provider "cairn": a nop, and a note that says where it is. */
#define CAIRN_SPAN_PROBE(name, first, second)                                \
  do {                                                                       \
    register const void* cairn_first __asm__(CAIRN_SPAN_FIRST) = (first);    \
    register const void* cairn_second __asm__(CAIRN_SPAN_SECOND) = (second); \
    __asm__ __volatile__(                                                    \
        "990: nop\n\t"                                                       \
        ".pushsection .note.stapsdt, \"?\", \"note\"\n\t.balign 4\n\t"       \
        ".4byte 8, 992f - 991f, 3\n\t.asciz \"stapsdt\"\n"                   \
        "991: .8byte 990b, 0, cairn_span_watchers\n\t"                       \
        ".asciz \"cairn\", \"" name "\", \"" CAIRN_SPAN_OPERANDS             \
        "\"\n"                                                               \
        "992: .balign 4\n\t.popsection"                                      \
        :                                                                    \
        : "r"(cairn_first), "r"(cairn_second)                                \
        : "memory");                                                         \
  } while (0)
#endif

/* For skipping the work of making a text. */
CAIRN_SPAN_INLINE int cairn_is_recording(void) {
  return (int)__builtin_expect(CAIRN_SPAN_WATCHERS != 0, 0);
}

/* A probe cannot read a page that was never touched. */
CAIRN_SPAN_INLINE void cairn_span_touch(const char* text) {
  const volatile char* next = text;
  int left = 1024;
  while (next && *next && --left) ++next;
}

/* `key` is any address that no other open span of the process has, such as that of the request.
 * Spans may overlap in any way, and one may end on another thread. */
CAIRN_SPAN_INLINE void cairn_span_begin(const void* key, const char* name) {
  if (!cairn_is_recording()) return;
  cairn_span_touch(name);
  CAIRN_SPAN_PROBE("span_begin", key, name);
}

CAIRN_SPAN_INLINE void cairn_span_end(const void* key) {
  if (cairn_is_recording()) CAIRN_SPAN_PROBE("span_end", key, key);
}

/* A moment, with its stack. */
CAIRN_SPAN_INLINE void cairn_mark(const char* name) {
  if (!cairn_is_recording()) return;
  cairn_span_touch(name);
  CAIRN_SPAN_PROBE("mark", name, name);
}

/* Every later event of this thread carries the tag, until it gets another value. A null or empty
 * value takes it away. */
CAIRN_SPAN_INLINE void cairn_tag(const char* key, const char* value) {
  if (!cairn_is_recording()) return;
  cairn_span_touch(key);
  cairn_span_touch(value);
  CAIRN_SPAN_PROBE("tag", key, value);
}

/* The events of this process are left out from the first call to the second, or to an exec. */
CAIRN_SPAN_INLINE void cairn_pause_recording(void) {
  if (cairn_is_recording()) CAIRN_SPAN_PROBE("pause", "", "");
}

CAIRN_SPAN_INLINE void cairn_resume_recording(void) {
  if (cairn_is_recording()) CAIRN_SPAN_PROBE("resume", "", "");
}

/* Asks `cairn record --keep` to save its last seconds. It is a mark too. */
CAIRN_SPAN_INLINE void cairn_save_recording(const char* reason) {
  if (!cairn_is_recording()) return;
  cairn_span_touch(reason);
  CAIRN_SPAN_PROBE("save", reason, reason);
}

#define CAIRN_SPAN_FORMATTED(call, ...)                     \
  do {                                                      \
    if (cairn_is_recording()) {                             \
      char cairn_text[512];                                 \
      snprintf(cairn_text, sizeof cairn_text, __VA_ARGS__); \
      call;                                                 \
    }                                                       \
  } while (0)

CAIRN_SPAN_INLINE void cairn_span_leave(const char* key) { cairn_span_end(key); }

#define CAIRN_SPAN_KEY(key) char key __attribute__((cleanup(cairn_span_leave))) = 0
#define CAIRN_SPAN_NAMED(key, name) \
  CAIRN_SPAN_KEY(key);              \
  if (cairn_is_recording()) cairn_span_begin(&key, name)
#define CAIRN_SPANF_NAMED(key, ...) \
  CAIRN_SPAN_KEY(key);              \
  CAIRN_SPAN_FORMATTED(cairn_span_begin(&key, cairn_text), __VA_ARGS__)
#define CAIRN_SPAN_PASTED(number) cairn_span_##number
#define CAIRN_SPAN_NUMBERED(number) CAIRN_SPAN_PASTED(number)

/* These two last until their scope ends. The arguments of all four are evaluated only while someone
 * records, and those with an F take printf's. */
#define CAIRN_SPAN(name) CAIRN_SPAN_NAMED(CAIRN_SPAN_NUMBERED(__COUNTER__), name)
#define CAIRN_SPANF(...) CAIRN_SPANF_NAMED(CAIRN_SPAN_NUMBERED(__COUNTER__), __VA_ARGS__)
#define CAIRN_MARKF(...) CAIRN_SPAN_FORMATTED(cairn_mark(cairn_text), __VA_ARGS__)
#define CAIRN_TAGF(key, ...) CAIRN_SPAN_FORMATTED(cairn_tag(key, cairn_text), __VA_ARGS__)

/* NOLINTEND */
#endif
