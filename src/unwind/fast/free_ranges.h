#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <optional>

namespace cairn {

// Hands out stretches of an array, and takes them back.
class FreeRanges {
 public:
  explicit FreeRanges(uint32_t size) : size_by_start_({{0, size}}) {}

  // The start of the lowest free stretch of that size, which keeps the array's used part small.
  std::optional<uint32_t> Take(uint32_t size) {
    for (auto free = size_by_start_.begin(); free != size_by_start_.end(); ++free) {
      const auto [start, available] = *free;
      if (available < size) continue;
      size_by_start_.erase(free);
      if (available > size) size_by_start_[start + size] = available - size;
      return start;
    }
    return std::nullopt;
  }

  void GiveBack(uint32_t start, uint32_t size) {
    if (const auto after = size_by_start_.extract(start + size)) size += after.mapped();
    auto before = size_by_start_.lower_bound(start);
    if (before != size_by_start_.begin() && (--before, before->first + before->second == start)) {
      before->second += size;
    } else {
      size_by_start_[start] = size;
    }
  }

 private:
  absl::btree_map<uint32_t, uint32_t> size_by_start_;
};

}  // namespace cairn
