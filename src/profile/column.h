#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace cairn {

// One value for each event. It takes no memory while all of them are equal.
template <typename T>
class Column {
 public:
  using Value = T;

  size_t size() const { return size_; }
  T operator[](size_t row) const { return values_.empty() ? only_ : values_[row]; }
  // True only if all rows are equal; they may also be so by chance.
  bool is_uniform() const { return values_.empty(); }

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

  void Fill(size_t rows, T value) {
    values_.clear();
    only_ = value;
    size_ = rows;
  }

  // Gives it this many rows, for the caller to set.
  std::span<T> Overwrite(size_t rows) {
    values_.resize(rows);
    size_ = rows;
    return values_;
  }

  // Replaces each value with change(value).
  void Change(auto change) {
    if (values_.empty() && size_ > 0) only_ = change(only_);
    for (T& value : values_) value = change(value);
  }

  // Adds the other's rows from `first` to `end`.
  void Append(const Column& other, size_t first, size_t end) {
    if (first == end) return;
    if (is_uniform() && other.is_uniform() && (size_ == 0 || only_ == other.only_)) {
      return Fill(size_ + end - first, other.only_);
    }
    values_.resize(size_, only_);
    if (other.is_uniform()) {
      values_.insert(values_.end(), end - first, other.only_);
    } else {
      values_.insert(values_.end(), other.values_.data() + first, other.values_.data() + end);
    }
    size_ = values_.size();
  }

  // Row i takes the value that row order[i] had.
  void Reorder(std::span<const uint32_t> order) {
    if (!values_.empty()) {
      std::vector<T> moved(order.size());
      for (size_t row = 0; row < order.size(); ++row) moved[row] = values_[order[row]];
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
