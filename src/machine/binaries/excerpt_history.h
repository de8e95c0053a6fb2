#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "machine/binaries/code_at_sample.h"
#include "unwind/excerpts/excerpt_tables.h"

namespace cairn {

// The excerpts that have been published of one GeneratedCode. A fast walk through one proves that
// the process had its bytes at that moment, so they stand in for a copy of the code.
class ExcerptHistory {
 public:
  struct Entry {
    uint32_t process = 0;  // A forked child shares its parent's GeneratedCode.
    CodeAtSample::Copy code;
    std::vector<ModuleRange> rows;
    ExcerptTables::Receipt receipt;
    uint64_t perf_map_bytes = 0;  // When the code was read.
  };

  // The one that a walker used for the address at that time; null if it was not published here.
  const Entry* Find(uint32_t process, ModuleAddress address, Nanoseconds time) const;
  // Whether another may be made of the address's page, which costs time. Code that is rewritten
  // all the time is left to hand-overs, and so is code of which none can be made.
  bool MayTry(ModuleAddress address, Nanoseconds time);
  void Add(uint32_t process, Excerpt excerpt, ExcerptTables::Receipt receipt,
           uint64_t perf_map_bytes);

 private:
  struct Page {
    std::vector<std::shared_ptr<const Entry>> entries;  // The oldest first.
    Nanoseconds paid_until = 0;
  };

  absl::flat_hash_map<uint64_t, Page> pages_;
  uint64_t round_ = 0;
};

}  // namespace cairn
