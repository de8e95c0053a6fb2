#include "formats/text_input.h"

#include <iconv.h>

#include <memory>

#include "base/error.h"

namespace cairn {

std::string Utf8FromUtf16(Bytes bytes, const char* encoding) {
  iconv_t opened = iconv_open("UTF-8//IGNORE", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1) FailWithErrno("cannot convert from {}", encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = const_cast<char*>(AsText(bytes).data());
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  for (size_t before = 0; in_left != 0 && in_left != std::exchange(before, in_left);) {
    iconv(converter.get(), &in, &in_left, &out, &out_left);
  }
  text.resize(text.size() - out_left);
  return text;
}

bool HasUtf16Mark(Bytes bytes) {
  return AsText(bytes).starts_with("\xff\xfe") || AsText(bytes).starts_with("\xfe\xff");
}

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r') || c == '\x1a'; };
  while (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::optional<uint64_t> ParseAddress(std::string_view text) {
  return text.starts_with("0x") ? ParseNumber<uint64_t>(text.substr(2), 16) : std::nullopt;
}

std::optional<std::string_view> TextLines::Next() {
  std::optional<std::string_view> line = NextOrComment();
  while (line && line->starts_with('#')) line = NextOrComment();
  return line;
}

std::optional<std::string_view> TextLines::NextOrComment() {
  for (follows_blank_line_ = false; next_ < text_.size(); follows_blank_line_ = true) {
    size_t end = start_ = next_;
    while (end < text_.size() && text_[end] != '\n' && text_[end] != '\r') ++end;
    next_ = end + (text_.substr(end).starts_with("\r\n") ? 2 : 1);
    ++number_;
    line_ = Trimmed(text_.substr(start_, end - start_));
    if (!line_.empty()) return line_;
  }
  return std::nullopt;
}

void TextLines::Reject(std::string_view problem) const {
  constexpr size_t kShown = 60;
  Fail("line {} (offset {}) {}: '{}{}'", number_, start_, problem,
       line_.size() > kShown ? "..." : "",
       line_.substr(line_.size() - std::min(line_.size(), kShown)));
}

}  // namespace cairn
