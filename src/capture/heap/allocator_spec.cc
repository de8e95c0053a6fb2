#include "capture/heap/allocator_spec.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <map>
#include <vector>

#include "base/error.h"

namespace cairn {
namespace {

constexpr std::string_view kDefaultHeap = "custom";

[[noreturn]] void Refuse(std::string_view text, std::string_view problem) {
  throw UsageError(
      fmt::format("--allocator '{}': {}. The form is [HEAP=][BINARY:]FUNCTION(ARGUMENTS), as in "
                  "'nodes=pool_get(_,size)' or 'nodes=pool_put(_,block)'",
                  text, problem));
}

void ReadArguments(std::string_view text, const std::string& list, AllocatorSpec& spec) {
  std::map<std::string, uint8_t> positions;
  size_t position = 0;
  for (const absl::string_view piece : absl::StrSplit(list, ',')) {
    const std::string name(absl::StripAsciiWhitespace(piece));
    if (position == spec.order.size()) Refuse(text, "only the first six arguments can be read");
    if (name != "_" && name != "size" && name != "count" && name != "block") {
      Refuse(text, "each argument is size, count, block or _");
    }
    if (name != "_" && !positions.emplace(name, position).second) {
      Refuse(text, fmt::format("it has {} twice", name));
    }
    ++position;
  }
  const bool block = positions.contains("block");
  const bool count = positions.contains("count");
  using enum heap::Shape;
  if (positions.contains("size")) {
    spec.shape = block ? (count ? kReallocArray : kRealloc) : (count ? kCalloc : kMalloc);
  } else if (block && !count) {
    spec.shape = kFree;
  } else {
    Refuse(text, "it needs a size, or a block alone");
  }
  // The models take these in alphabetical order.
  size_t next = 0;
  for (const auto& [name, at] : positions) spec.order[next++] = at;
}

// One that is not part of "::".
size_t FindLoneColon(std::string_view text) {
  size_t at = text.find(':');
  while (at != text.npos && text.substr(at, 2) == "::") at = text.find(':', at + 2);
  return at;
}

}  // namespace

AllocatorSpec ParseAllocator(std::string_view text) {
  const size_t open = text.rfind('(');
  if (text.empty()) Refuse(text, "it is empty");
  if (open == text.npos || (!text.ends_with(')') && text.find('/', open) != text.npos)) {
    return {.binary = std::string(text)};
  }
  if (!text.ends_with(')')) Refuse(text, "it does not end with )");
  AllocatorSpec spec{.heap = std::string(kDefaultHeap)};
  std::string_view name = text.substr(0, open);
  if (const size_t equals = name.find('='); equals != name.npos) {
    spec.heap = name.substr(0, equals);
    name.remove_prefix(equals + 1);
  }
  if (const size_t colon = FindLoneColon(name); colon != name.npos) {
    spec.binary = name.substr(0, colon);
    name.remove_prefix(colon + 1);
  }
  spec.function = name;
  if (spec.heap.empty() || name.empty()) Refuse(text, "a name is missing");
  ReadArguments(text, std::string(text.substr(open + 1, text.size() - open - 2)), spec);
  return spec;
}

}  // namespace cairn
