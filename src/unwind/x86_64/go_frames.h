#pragma once

#include <absl/container/node_hash_set.h>

#include "binary/go_table.h"
#include "unwind/rule_source.h"

namespace cairn::x86_64 {

// Makes rules from the frame sizes of Go functions, and from the code of those that switch stacks.
class GoFrames {
 public:
  GoFrames(const Image& image, const GoTable& table) : image_(image), table_(table) {}

  // The rules last as long as this object. It throws an Error if the table is damaged.
  void VisitRows(const GoFunction& function, RowVisitor visit);

 private:
  class Switcher;

  uint64_t CurrentGoroutineOffset();

  const Image& image_;
  const GoTable& table_;
  absl::node_hash_set<std::string> expressions_;
  std::optional<uint64_t> current_goroutine_offset_;
};

}  // namespace cairn::x86_64
