#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <utility>

namespace cairn {

// A failure whose message is written for the user: the cause and, where there is one, the fix.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The command line asked for something that makes no sense.
class UsageError : public Error {
 public:
  using Error::Error;
};

// It also notes a shortage (see shortage.h), since a caller may catch the error and go on.
std::string ErrnoText(int error_number);

template <typename... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// Fails with the message, followed by the text of the current errno.
template <typename... Args>
[[noreturn]] void FailWithErrno(fmt::format_string<Args...> format, Args&&... args) {
  const int error_number = errno;
  Fail("{}: {}", fmt::format(format, std::forward<Args>(args)...), ErrnoText(error_number));
}

}  // namespace cairn
