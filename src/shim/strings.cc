// The shim's own string functions. A sanitizer replaces the C library's with ones that check each
// byte, which would report the shim's reading of a stack, and crash before the sanitizer is ready.
#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
asm(".hidden memcpy, memmove, memset, memcmp, bcmp, strnlen, strlen, strncmp, strcmp");

extern "C" {

void* memmove(void* to, const void* from, size_t bytes) {
  using Word [[gnu::may_alias, gnu::aligned(1)]] = uint64_t;
  auto* out = static_cast<char*>(to);
  const auto* in = static_cast<const char*>(from);
  if (reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from) < bytes) {
    while (bytes-- > 0) out[bytes] = in[bytes];
    return to;
  }
  for (; bytes >= sizeof(Word); bytes -= sizeof(Word), in += sizeof(Word), out += sizeof(Word))
    *reinterpret_cast<Word*>(out) = *reinterpret_cast<const Word*>(in);
  while (bytes-- > 0) *out++ = *in++;
  return to;
}

void* memcpy(void* to, const void* from, size_t bytes) { return memmove(to, from, bytes); }

void* memset(void* to, int byte, size_t bytes) {
  while (bytes-- > 0) static_cast<char*>(to)[bytes] = static_cast<char>(byte);
  return to;
}

int memcmp(const void* first, const void* second, size_t bytes) {
  const auto* left = static_cast<const uint8_t*>(first);
  const auto* right = static_cast<const uint8_t*>(second);
  for (; bytes > 0; --bytes, ++left, ++right) {
    if (*left != *right) return *left - *right;
  }
  return 0;
}

int bcmp(const void* first, const void* second, size_t bytes) {
  return memcmp(first, second, bytes);
}

size_t strnlen(const char* text, size_t most) {
  size_t length = 0;
  while (length < most && text[length] != 0) ++length;
  return length;
}

size_t strlen(const char* text) { return strnlen(text, PTRDIFF_MAX); }

int strncmp(const char* left, const char* right, size_t most) {
  for (; most > 0; --most, ++left, ++right) {
    if (*left != *right || *left == 0)
      return static_cast<uint8_t>(*left) - static_cast<uint8_t>(*right);
  }
  return 0;
}

int strcmp(const char* left, const char* right) { return strncmp(left, right, PTRDIFF_MAX); }
}
// NOLINTEND(readability-identifier-naming)
