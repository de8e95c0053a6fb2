#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string_view>

#include "base/file_descriptor.h"

struct screen;  // NOLINT(readability-identifier-naming)

namespace cairn {

// The whole screen of a terminal, which is as before once this is gone. It belongs to one thread at
// a time.
class Terminal {
 public:
  enum class Style : uint8_t { kPlain, kBold, kSelected };
  // Any other key is its character.
  enum Key : int16_t {
    kNone = -1,
    kUp = -2,
    kDown = -3,
    kPageUp = -4,
    kPageDown = -5,
    kOpen = -6,
    kBack = -7,
    kGone = -8
  };

  // Throws an Error if $TERM names no terminal that can do this.
  Terminal(const FileDescriptor& input, const FileDescriptor& output);
  ~Terminal();

  // Clears what is to be shown next, and gives its number of lines.
  int BeginFrame();
  // The text may hold anything. It is cut at the edge.
  void Put(int line, std::string_view text, Style style = Style::kPlain);
  void EndFrame();
  // Waits a tenth of a second at most.
  int ReadKey();

 private:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  File input_;
  File output_;
  screen* screen_ = nullptr;
};

}  // namespace cairn
