#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "base/byte_reader.h"

namespace cairn {

// Little-endian, unless a byte-order mark says otherwise. Half a surrogate pair is left out.
std::string Utf8FromUtf16(Bytes bytes);
bool HasUtf16Mark(Bytes bytes);
// Without a byte-order mark, and without white space at either end.
std::string_view Trimmed(std::string_view text);

// Absent unless the whole text is such a number.
template <typename T>
std::optional<T> ParseNumber(std::string_view text, auto... base) {
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// "0x1f".
std::optional<uint64_t> ParseAddress(std::string_view text);

// The lines of a text that are neither blank nor comments, trimmed.
class TextLines {
 public:
  explicit TextLines(Bytes bytes) : text_(AsText(bytes)) {}

  std::optional<std::string_view> Next();
  // For formats in which a line that starts with '#' need not be a comment.
  std::optional<std::string_view> NextOrComment();

  // These are about the line that Next returned.
  size_t number() const { return number_; }
  size_t offset() const { return start_; }
  std::string_view indentation() const {
    return text_.substr(start_, line_.data() - &text_[start_]);
  }
  std::string_view indented() const { return {&text_[start_], line_.end()}; }
  bool follows_blank_line() const { return follows_blank_line_; }
  // If so, the file may have been cut in it.
  bool lacks_newline() const { return next_ > text_.size(); }
  [[noreturn]] void Reject(std::string_view problem) const;

 private:
  std::string_view text_;
  std::string_view line_;
  size_t start_ = 0;
  size_t next_ = 0;
  size_t number_ = 0;
  bool follows_blank_line_ = false;
};

}  // namespace cairn
