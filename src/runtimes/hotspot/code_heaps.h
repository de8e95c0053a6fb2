// Finds the blob that holds an address, for reader.h. This is freestanding C.
#pragma once

// NOLINTBEGIN(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
#include "runtimes/freestanding.h"
#include "runtimes/hotspot/format.h"

// The host defines this. It returns zero on success, and otherwise leaves zeros.
CAIRN_READER_INLINE long cairn_hotspot_copy(struct cairn_hotspot_walk* walk, void* to, __u64 bytes,
                                            __u64 address);

#define CAIRN_HOTSPOT_OFFSET(name) (walk->process.layout.name)

CAIRN_READER_INLINE __u64 cairn_hotspot_read(struct cairn_hotspot_walk* walk, __u64 address,
                                             __u64 bytes) {
  __u64 value = 0;
  cairn_hotspot_copy(walk, &value, bytes, address);
  return value;
}

// A field of the blob that was found last.
CAIRN_READER_INLINE __u64 cairn_hotspot_field(const struct cairn_hotspot_walk* walk, __u64 offset) {
  typedef __u64 __attribute__((may_alias)) any_word;
  offset = CAIRN_READER_BOUNDED(offset + CAIRN_HOTSPOT_OFFSET(block_bytes),
                                (__u64)CAIRN_HOTSPOT_HEADER_BYTES);
  return *(const any_word*)&walk->header[offset & ~7ULL] >> (offset & 7) * 8;
}

CAIRN_READER_INLINE __u64 cairn_hotspot_place(const struct cairn_hotspot_walk* walk, __u64 offset) {
  const __u64 field = cairn_hotspot_field(walk, offset);
  return CAIRN_HOTSPOT_OFFSET(has_short_places) ? walk->blob + (__s32)field : field;
}

// Where a compiled method is entered once the class of its receiver has been checked.
CAIRN_READER_INLINE __u64 cairn_hotspot_entry(const struct cairn_hotspot_walk* walk) {
  const __u64 field = cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(nmethod_entry));
  if (!CAIRN_HOTSPOT_OFFSET(has_short_places)) return field;
  return cairn_hotspot_place(walk, CAIRN_HOTSPOT_OFFSET(blob_code)) + (__u16)field;
}

CAIRN_READER_INLINE int cairn_hotspot_is_nmethod(const struct cairn_hotspot_walk* walk) {
  return (__u16)cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(blob_header_bytes)) ==
         CAIRN_HOTSPOT_OFFSET(nmethod_bytes);
}

// Returns zero while the JVM is still starting.
CAIRN_READER_FUNCTION int cairn_hotspot_find_heaps(struct cairn_hotspot_walk* walk) {
  if (!walk) return 0;
  const __u64 queue = cairn_hotspot_read(walk, walk->process.interpreter, 8);
  if (!queue) return 0;
  walk->interpreter = cairn_hotspot_read(walk, queue + CAIRN_HOTSPOT_OFFSET(queue_start), 8);
  walk->interpreter_bytes = 0;
  const __u64 array = cairn_hotspot_read(walk, walk->process.heaps, 8);
  const __u64 count = cairn_hotspot_read(walk, array + CAIRN_HOTSPOT_OFFSET(array_length), 4);
  const __u64 items = cairn_hotspot_read(walk, array + CAIRN_HOTSPOT_OFFSET(array_items), 8);
  for (__u64 i = 0; i < CAIRN_HOTSPOT_HEAPS; i++) {
    const __u64 heap = cairn_hotspot_read(walk, items + (i < count ? i : 0) * 8, 8);
    walk->heaps[i].start = cairn_hotspot_read(walk, heap + CAIRN_HOTSPOT_OFFSET(heap_start), 8);
    walk->heaps[i].bytes =
        cairn_hotspot_read(walk, heap + CAIRN_HOTSPOT_OFFSET(heap_end), 8) - walk->heaps[i].start;
    walk->heaps[i].map = cairn_hotspot_read(walk, heap + CAIRN_HOTSPOT_OFFSET(heap_map), 8);
    walk->segment_bits =
        cairn_hotspot_read(walk, heap + CAIRN_HOTSPOT_OFFSET(heap_segment_bits), 1) & 31;
  }
  walk->call_stub_return = cairn_hotspot_read(walk, walk->process.call_stub_return, 8);
  return walk->call_stub_return != 0;
}

// The start of the heap that holds the address, or zero. It also notes that heap's map.
CAIRN_READER_FUNCTION __u64 cairn_hotspot_heap_of(struct cairn_hotspot_walk* walk, __u64 address) {
  for (int i = 0; walk && i < CAIRN_HOTSPOT_HEAPS; i++) {
    if (address - walk->heaps[i].start >= walk->heaps[i].bytes) continue;
    walk->map = walk->heaps[i].map;
    return walk->heaps[i].start;
  }
  return 0;
}

// A heap's map has a byte for each segment, which says how far back to go towards its block's
// first.
static long cairn_hotspot_go_back(__u32 round, struct cairn_hotspot_walk** state) {
  struct cairn_hotspot_walk* walk = *state;
  (void)round;
  const __u64 distance = cairn_hotspot_read(walk, walk->map + walk->segment, 1);
  walk->segment -= distance;
  return distance == 0;
}

// Sets `blob` and `header`. Returns zero if no blob holds the address.
CAIRN_READER_FUNCTION int cairn_hotspot_find_blob(struct cairn_hotspot_walk* walk, __u64 address) {
  enum { MOST_HOPS = 256 };
  const __u64 heap = cairn_hotspot_heap_of(walk, address);
  if (!walk || !heap) return 0;
  walk->segment = (address - heap) >> walk->segment_bits;
  CAIRN_READER_LOOP(MOST_HOPS, cairn_hotspot_go_back, walk);
  const __u64 block = heap + (walk->segment << walk->segment_bits);
  walk->blob = block + CAIRN_HOTSPOT_OFFSET(block_bytes);
  // A small blob may end less than an nmethod's header before memory that cannot be read.
  const __u64 in_page = cairn_reader_next_page(block) - block;
  const __u64 bytes = CAIRN_HOTSPOT_OFFSET(block_bytes) + CAIRN_HOTSPOT_OFFSET(nmethod_bytes);
  const __u64 most = CAIRN_HOTSPOT_HEADER_BYTES;
  if (cairn_hotspot_copy(walk, walk->header, CAIRN_READER_BOUNDED(bytes, most), block))
    cairn_hotspot_copy(walk, walk->header, CAIRN_READER_BOUNDED(in_page, most), block);
  const __u32 blob_bytes = cairn_hotspot_field(walk, CAIRN_HOTSPOT_OFFSET(blob_bytes));
  if (!walk->header[CAIRN_HOTSPOT_OFFSET(block_is_used) & 15] || address - walk->blob >= blob_bytes)
    return 0;
  if (walk->interpreter - walk->blob < blob_bytes)
    walk->interpreter_bytes = walk->blob + blob_bytes - walk->interpreter;
  return 1;
}

CAIRN_READER_INLINE int cairn_hotspot_is_interpreter(const struct cairn_hotspot_walk* walk,
                                                     __u64 address) {
  return address - walk->interpreter < walk->interpreter_bytes;
}
// NOLINTEND(google-*,modernize-*,performance-enum-size,readability-identifier-naming)
