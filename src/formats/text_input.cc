#include "formats/text_input.h"

#include <utf8.h>

#include <array>

#include "base/error.h"

namespace cairn {

// Not with iconv, which needs modules that a machine can lack.
std::string Utf8FromUtf16(Bytes bytes) {
  const int high = AsText(bytes).starts_with("\xfe\xff") ? 0 : 1;
  const auto unit_at = [&](size_t at) -> char16_t {
    return at + 1 < bytes.size() ? bytes[at + high] << 8 | bytes[at + 1 - high] : 0;
  };
  std::string text;
  for (size_t at = HasUtf16Mark(bytes) ? 2 : 0; at + 1 < bytes.size(); at += 2) {
    const std::array units = {unit_at(at), unit_at(at + 2)};
    const bool is_pair = units[0] >> 10 == 0x36 && units[1] >> 10 == 0x37;
    if (!is_pair && units[0] >> 11 == 0x1b) continue;
    utf8::utf16to8(units.begin(), units.begin() + (is_pair ? 2 : 1), std::back_inserter(text));
    if (is_pair) at += 2;
  }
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
