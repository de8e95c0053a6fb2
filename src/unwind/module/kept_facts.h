#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "base/byte_writer.h"
#include "unwind/code/derived_rows.h"
#include "unwind/fast/compiled_chunk.h"

namespace cairn {

// What is slow to learn about a module, and follows from its content alone. A cache can keep it
// from one recording to the next. Errors in its tables are not kept, since they are few.
struct KeptFacts {
  // The functions that can be entered from some address without a call.
  struct Reach {
    bool anywhere = false;
    std::vector<ModuleRange> functions;
  };

  // Throws an Error if the bytes make no sense.
  static KeptFacts Read(Bytes bytes);
  ByteWriter Write() const;
  size_t size() const { return sound_functions.size() + reach_from.size() + chunks.size(); }
  // It is left out if there are too many rows already.
  void Keep(const CompiledChunk& chunk);

  // By their starts: those whose table was found to agree with their code.
  absl::flat_hash_set<ModuleAddress> sound_functions;
  absl::flat_hash_map<ModuleAddress, Reach> reach_from;
  // By their starts. They hold only the rows of the module's own tables.
  absl::btree_map<ModuleAddress, CompiledChunk> chunks;
  // Rules from the machine code. They answer for their own instructions, but the analysis of others
  // does not build on them, since it would lack what was learnt along with them.
  code::DerivedRows derived;
  bool has_lost_chunks = false;  // To a correction, since the facts were read.
  size_t room_for_rows = 0;      // None, unless the facts will be stored.
};

}  // namespace cairn
