#pragma once

#include <string>
#include <string_view>

namespace cairn {

// The text with U+FFFD for each byte that is not part of a UTF-8 character. Names need this before
// they go into a format that demands UTF-8: the kernel cuts a thread's name at any byte.
std::string ValidUtf8(std::string_view text);

}  // namespace cairn
