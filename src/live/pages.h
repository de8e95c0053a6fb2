#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace cairn {

// What the live view lists.
struct PageChoice {
  enum class Kind : uint8_t { kFunctions, kStacks, kProcesses, kOneFunction };

  Kind kind = Kind::kFunctions;
  std::optional<uint32_t> pid;
  std::string function;  // For kOneFunction.

  bool operator==(const PageChoice&) const = default;
};

struct Page {
  struct Row {
    std::string text;
    std::optional<PageChoice> leads_to;
  };

  std::string title;
  std::string heading;
  std::vector<Row> rows;
};

Page MakePage(const Profile& profile, const PageChoice& choice);

}  // namespace cairn
