#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace cairn {

// One value for each event. It takes no memory while all of them are equal.
template <typename T>
class Column {
 public:
  size_t size() const { return size_; }
  T operator[](size_t row) const { return values_.empty() ? only_ : values_[row]; }

  void push_back(T value) {
    if (size_ == 0) only_ = value;
    if (values_.empty() && value != only_) {
      values_.reserve(expected_);
      values_.assign(size_, only_);
    }
    if (!values_.empty()) values_.push_back(value);
    ++size_;
  }

  void reserve(size_t rows) { expected_ = rows; }

  // Row i takes the value that row order[i] had.
  void Reorder(const std::vector<uint32_t>& order) {
    if (!values_.empty()) {
      std::vector<T> moved;
      moved.reserve(order.size());
      for (const uint32_t row : order) moved.push_back(values_[row]);
      values_ = std::move(moved);
    }
    size_ = order.size();
  }

 private:
  std::vector<T> values_;
  T only_{};
  size_t size_ = 0;
  size_t expected_ = 0;
};

}  // namespace cairn
