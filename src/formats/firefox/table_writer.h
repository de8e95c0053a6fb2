#pragma once

#include <fmt/format.h>

#include <initializer_list>
#include <string>
#include <vector>

#include "base/json.h"

namespace cairn::firefox {

// Text that is JSON already.
struct Raw {
  std::string_view json;
};
inline constexpr Raw kNull{"null"};

// Writes a table as columns, straight to text, since these can have millions of rows.
class TableWriter {
 public:
  TableWriter(std::initializer_list<std::string_view> names)
      : names_(names), columns_(names.size()) {}

  // Takes a cell for each column, and returns the row.
  int64_t Add(const auto&... cells) {
    size_t column = 0;
    (Append(columns_[column++], cells), ...);
    return rows_++;
  }

  // `more` holds further members, each followed by a comma.
  std::string Text(std::string_view more = "") const {
    std::string text = fmt::format("{{{}\"length\":{}", more, rows_);
    for (size_t i = 0; i < names_.size(); ++i)
      text += fmt::format(",\"{}\":[{}]", names_[i], columns_[i]);
    return text += '}';
  }

 private:
  void Append(std::string& column, Raw cell) const {
    (column += rows_ == 0 ? "" : ",") += cell.json;
  }
  void Append(std::string& column, const auto& cell) const {
    Append(column, Raw{fmt::to_string(cell)});
  }

  std::vector<std::string_view> names_;
  std::vector<std::string> columns_;
  int64_t rows_ = 0;
};

inline std::string Quoted(std::string_view text) { return Json(text).Dump(); }

}  // namespace cairn::firefox
