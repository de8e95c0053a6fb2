#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/frame_source.h"

namespace cairn {

// The sources of rules that a walk may use, in order of preference.
class SourceList {
 public:
  static SourceList Auto();
  // "auto", or names joined by commas. Throws a UsageError for any other text.
  static SourceList Parse(std::string_view text);

  const std::vector<FrameSource>& sources() const { return sources_; }
  // As Parse takes it.
  std::string Text() const;
  bool Has(FrameSource source) const;
  // Frame pointers alone are followed as the kernel follows them, with no checks.
  bool IsPlainFramePointers() const;

 private:
  std::vector<FrameSource> sources_;
};

}  // namespace cairn
