#pragma once

#include <algorithm>
#include <vector>

namespace cairn {

// Remembers an array of sums for each block of rows, so that a new range of time needs a pass over
// the rows at its two ends only. All calls must be for the same sums.
template <typename T>
class BlockSums {
 public:
  // add_rows(first, end, T* sums) adds rows to `width` sums. T is a number, or has Add.
  std::vector<T> Sum(size_t first, size_t end, size_t width, auto add_rows) {
    // This keeps the memory under 6 bytes a row.
    const size_t length = width * sizeof(T) / 6 + kLeastRows;
    const size_t first_block = (first + length - 1) / length;
    const size_t end_block = end / length;
    std::vector<T> sums(width);
    if (first_block >= end_block) {
      add_rows(first, end, sums.data());
      return sums;
    }
    add_rows(first, first_block * length, sums.data());
    add_rows(end_block * length, end, sums.data());
    blocks_.resize(std::max(blocks_.size(), end_block));
    for (size_t index = first_block; index < end_block; ++index) {
      std::vector<T>& block = blocks_[index];
      if (block.empty()) {
        block.resize(width);
        add_rows(index * length, (index + 1) * length, block.data());
      }
      for (size_t i = 0; i < width; ++i) {
        if constexpr (std::is_arithmetic_v<T>) {
          sums[i] += block[i];
        } else {
          sums[i].Add(block[i]);
        }
      }
    }
    return sums;
  }

 private:
  static constexpr size_t kLeastRows = 1024;

  std::vector<std::vector<T>> blocks_;
};

}  // namespace cairn
