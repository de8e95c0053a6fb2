#include "unwind/module/source_list.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace cairn {
namespace {

// Go's own table knows of its stack switches, which its .debug_frame does not.
constexpr std::array kSelectable = {FrameSource::kGo,     FrameSource::kCfi,
                                    FrameSource::kSframe, FrameSource::kPdata,
                                    FrameSource::kCode,   FrameSource::kFramePointer};

}  // namespace

SourceList SourceList::Auto() {
  SourceList list;
  list.sources_.assign(kSelectable.begin(), kSelectable.end());
  return list;
}

SourceList SourceList::Parse(std::string_view text) {
  if (text == "auto") return Auto();
  SourceList list;
  const std::vector<std::string> names = absl::StrSplit(std::string(text), ',');
  for (const std::string& name : names) {
    const auto* found = std::ranges::find(kSelectable, name, NameOf);
    if (found == kSelectable.end()) {
      std::vector<std::string_view> known;
      std::ranges::transform(kSelectable, std::back_inserter(known), NameOf);
      throw UsageError(fmt::format("'{}' is not an unwinder; give auto, or a list from: {}", name,
                                   fmt::join(known, ", ")));
    }
    if (!list.Has(*found)) list.sources_.push_back(*found);
  }
  return list;
}

std::string SourceList::Text() const {
  if (std::ranges::equal(sources_, kSelectable)) return "auto";
  std::vector<std::string_view> names;
  std::ranges::transform(sources_, std::back_inserter(names), NameOf);
  return fmt::format("{}", fmt::join(names, ","));
}

bool SourceList::Has(FrameSource source) const {
  return std::ranges::find(sources_, source) != sources_.end();
}

bool SourceList::IsPlainFramePointers() const {
  return sources_.size() == 1 && Has(FrameSource::kFramePointer);
}

}  // namespace cairn
