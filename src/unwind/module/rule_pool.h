#pragma once

#include <absl/container/node_hash_set.h>

#include <optional>

#include "unwind/rule.h"

namespace cairn {

// Keeps one copy of each distinct rule, so that equal rules have equal pointers. A pointer is valid
// as long as the pool.
class RulePool {
 public:
  const Rule* Intern(std::optional<Rule> rule) {
    return rule ? &*rules_.insert(*std::move(rule)).first : nullptr;
  }

 private:
  absl::node_hash_set<Rule> rules_;
};

}  // namespace cairn
