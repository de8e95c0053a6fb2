// What the small readers work on, which a host keeps for each event. This is freestanding C.
#pragma once

// NOLINTBEGIN(modernize-*,readability-identifier-naming)
#include <linux/types.h>

// Go's records of a thread, and the bounds of its goroutine's stack.
struct cairn_go_thread {
  __u64 m, g0, g, low, high;
};

struct cairn_wine_thread {
  __u64 low, top;  // Of its Windows stack.
  __u64 cursor, found;
};

struct cairn_label_search {
  __u64 frames;  // The host sets these two.
  __u64 top;     // Where the last frame ends; zero if it is not to be searched.
  __u64 depth, cursor, end;
};
// NOLINTEND(modernize-*,readability-identifier-naming)
