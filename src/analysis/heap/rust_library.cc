#include "analysis/heap/rust_library.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>

namespace cairn {
namespace {

constexpr std::string_view kLibraryCrates[] = {"std", "alloc", "core", "hashbrown", "__rustc"};
// The library has an impl of each for any type. The newer mangling puts the program's type there.
constexpr std::string_view kBlanketTraits[] = {"alloc::",
                                               "<[_]>::",
                                               "core::convert::Into<",
                                               "core::convert::TryInto<",
                                               "core::clone::CloneToUninit",
                                               "core::clone::uninit::"};

// The crate that a path starts with. Empty for a primitive type, a type parameter or a slice.
std::string_view CrateOf(std::string_view path) {
  for (size_t before = 0; before != path.size();) {
    before = path.size();
    for (const std::string_view prefix : {"&", "*", "mut ", "const ", "dyn "}) {
      if (path.starts_with(prefix)) path.remove_prefix(prefix.size());
    }
  }
  const auto* end = std::ranges::find_if(
      path, [](char letter) { return letter != '_' && !absl::ascii_isalnum(letter); });
  return path.substr(end - path.begin()).starts_with("::") ? std::string_view(path.begin(), end)
                                                           : "";
}

// The type and the trait, from `<Type as Trait>...` or `<Type>...`.
std::pair<std::string_view, std::string_view> SplitQualified(std::string_view path) {
  constexpr std::string_view kAs = " as ";
  size_t as = 0;
  int depth = 0;
  for (size_t at = 0; at < path.size(); ++at) {
    if (path[at] == '<') ++depth;
    if (depth == 1 && as == 0 && path.substr(at).starts_with(kAs)) as = at;
    if (path[at] != '>' || path[at - 1] == '-' || --depth > 0) continue;
    if (as == 0) return {path.substr(1, at - 1), ""};
    return {path.substr(1, as - 1), path.substr(as + kAs.size(), at - as - kAs.size())};
  }
  return {};
}

bool IsLibrarys(std::string_view path, int nesting) {
  constexpr int kDeepest = 8;
  if (!path.starts_with('<')) {
    const std::string_view crate = CrateOf(path);
    return crate.empty() ? nesting > 0 : std::ranges::count(kLibraryCrates, crate) > 0;
  }
  const auto [type, trait] = SplitQualified(path);
  if (type.empty() || nesting == kDeepest) return false;
  const bool is_blanket = std::ranges::any_of(
      kBlanketTraits, [name = trait](std::string_view start) { return name.starts_with(start); });
  return is_blanket || (IsLibrarys(type, nesting + 1) && IsLibrarys(trait, nesting + 1));
}

}  // namespace

bool IsInRustLibrary(std::string_view function) {
  // Names such as <unknown> are not Rust's.
  return function.find("::") != std::string_view::npos && IsLibrarys(function, 0);
}

}  // namespace cairn
