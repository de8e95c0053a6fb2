#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cairn {

// The text with each control character replaced by '?', so that a terminal shows it as text.
std::string Printable(std::string_view text);
// The text with U+FFFD for each sequence that is not UTF-8. Names need this before they go into a
// format that demands UTF-8: the kernel cuts a thread's name at any byte.
std::string ValidUtf8(std::string_view text);
// The text in quotes, unless a shell would take it as it is.
std::string AsShellWord(const std::string& text);

// "1,234,567".
std::string WithCommas(uint64_t number);
std::string SignedWithCommas(int64_t number);
// "1,234.567", for so many nanoseconds.
std::string MillisecondsNumber(int64_t nanoseconds);
// "1 sample", "2 samples".
std::string Counted(uint64_t number, std::string_view noun);
// "12.3 MB".
std::string ByteSize(uint64_t bytes);
// Zero when the whole is zero. Both may be negative, in two's complement; the part gives the sign.
double Percent(uint64_t part, uint64_t whole);
// "99.97%". It is rounded down, so that "100%" means all.
std::string WholeShare(uint64_t part, uint64_t whole);

}  // namespace cairn
