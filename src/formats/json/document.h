#pragma once

#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cairn::json {

// A JSON value in a Document, or a missing one. It keeps simdjson, which is slow to compile, in one
// file. Asking for another type than it has gives an empty answer.
class Value {
 public:
  Value() = default;

  // False if it is missing or null.
  explicit operator bool() const;
  Value operator[](std::string_view key) const;
  std::vector<Value> Items() const;
  std::optional<std::string_view> Text() const;
  // Not a number if it is none. Booleans are 0 and 1.
  double Number() const;
  double NumberOr(double otherwise) const { return std::isnan(Number()) ? otherwise : Number(); }
  // The Number of each item or, in an array of arrays, of each item's `cell`.
  std::vector<double> Numbers(std::optional<size_t> cell = std::nullopt) const;

 private:
  friend class Document;

  std::array<uint64_t, 2> element_{};
};

class Document {
 public:
  // Throws an Error that gives the offset. A text that is cut short gives what it holds.
  explicit Document(std::string_view text);
  ~Document();

  Value root() const { return root_; }
  bool cut_short() const { return cut_short_; }

 private:
  struct Parsed;

  std::unique_ptr<Parsed> parsed_;
  Value root_;
  bool cut_short_ = false;
};

// One column of a table. Past its end it holds nulls.
class Numbers {
 public:
  Numbers() = default;
  explicit Numbers(std::vector<double> values) : values_(std::move(values)) {}

  size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }
  double operator[](size_t row) const { return row < values_.size() ? values_[row] : NAN; }
  // Absent for null and for negative numbers, which both mean "none".
  std::optional<uint64_t> Index(size_t row) const { return AsIndex((*this)[row]); }

  static std::optional<uint64_t> AsIndex(double value) {
    return value >= 0 && value < 0x1p64 ? std::optional(static_cast<uint64_t>(value))
                                        : std::nullopt;
  }

 private:
  std::vector<double> values_;
};

// Throws an Error that names `what` unless the index is in the table.
size_t CheckedIndex(std::optional<uint64_t> index, size_t size, std::string_view what);

}  // namespace cairn::json
