// Reads an interpreter's frames of a thread that stands still. It is freestanding C, so that BPF,
// the heap shim and the recorder run the same code. memory.h says what a host must define. The
// process may hold anything, so every loop has a bound.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/reading/entries.h"

// A BPF program has the reader of only one language, since the verifier checks all that it has.
#if !defined(CAIRN_READS) || defined(CAIRN_READS_PYTHON)
#include "runtimes/python/reader.h"
#else
#define cairn_python_read_thread(walk)
#endif
#if !defined(CAIRN_READS) || defined(CAIRN_READS_V8)
#include "runtimes/v8/reader.h"
#else
#define cairn_v8_read_thread(walk)
#endif
#if !defined(CAIRN_READS) || defined(CAIRN_READS_RUBY)
#include "runtimes/ruby/reader.h"
#else
#define cairn_ruby_read_thread(walk)
#endif
#if !defined(CAIRN_READS) || defined(CAIRN_READS_PHP)
#include "runtimes/php/reader.h"
#else
#define cairn_php_read_thread(walk)
#endif
#if !defined(CAIRN_READS) || defined(CAIRN_READS_PERL)
#include "runtimes/perl/reader.h"
#else
#define cairn_perl_read_thread(walk)
#endif

// Writes a section into `words`, and returns its length. That is zero if there is nothing to say.
CAIRN_READER_INLINE __u32 cairn_read_thread(struct cairn_reading* walk) {
  walk->walks++;
  walk->used = walk->described_words = walk->found_thread = walk->top_position = 0;
  walk->visited = walk->marked_frame = walk->has_news = walk->has_failed = 0;
  if (walk->room > CAIRN_READING_MOST_WORDS) walk->room = CAIRN_READING_MOST_WORDS;
  cairn_reading_put(walk, CAIRN_ENTRY_PROCESS, walk->process.language, walk->process.serial, 0);
  switch (walk->process.language) {
    case CAIRN_PYTHON: cairn_python_read_thread(walk); break;
    case CAIRN_V8: cairn_v8_read_thread(walk); break;
    case CAIRN_RUBY: cairn_ruby_read_thread(walk); break;
    case CAIRN_PHP: cairn_php_read_thread(walk); break;
    default: cairn_perl_read_thread(walk);
  }
  return walk->used > 2 ? walk->used : 0;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
