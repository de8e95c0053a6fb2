#include "base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <cmath>

namespace cairn {

std::string Printable(std::string_view text) {
  std::string printable;
  printable.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    // U+0080 to U+009F are controls too.
    const bool is_c1 = byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    printable += byte < 0x20 || byte == 0x7f || is_c1 ? '?' : text[i];
    if (is_c1) ++i;
  }
  return printable;
}

std::string ValidUtf8(std::string_view text) { return utf8::replace_invalid(text); }

std::string AsShellWord(const std::string& text) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("_-+.,:/=@").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  return "'" + absl::StrReplaceAll(text, {{"'", R"('\'')"}}) + "'";
}

std::string WithCommas(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string SignedWithCommas(int64_t number) {
  return number < 0 ? "-" + WithCommas(-static_cast<uint64_t>(number)) : WithCommas(number);
}

std::string MillisecondsNumber(int64_t nanoseconds) {
  const auto bits = static_cast<uint64_t>(nanoseconds);
  const uint64_t microseconds = ((nanoseconds < 0 ? -bits : bits) + 500) / 1000;
  return fmt::format("{}{}.{:03}", nanoseconds < 0 ? "-" : "", WithCommas(microseconds / 1000),
                     microseconds % 1000);
}

std::string Counted(uint64_t number, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", WithCommas(number), noun, number == 1 ? "" : plural);
}

std::string ByteSize(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1000;
  std::string_view units = "kMGTPE";
  for (; size >= 999.95; size /= 1000) units.remove_prefix(1);
  return fmt::format("{:.1f} {}B", size, units.front());
}

double Percent(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0
                    : 100 * static_cast<double>(static_cast<int64_t>(part)) /
                          std::abs(static_cast<double>(static_cast<int64_t>(whole)));
}

std::string WholeShare(uint64_t part, uint64_t whole) {
  if (part == whole) return "100%";
  return fmt::format("{:.2f}%", std::floor(Percent(part, whole) * 100) / 100);
}

}  // namespace cairn
