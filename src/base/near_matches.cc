#include "base/near_matches.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace cairn {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> NearMatches(std::string_view wanted, std::span<const std::string> names) {
  constexpr size_t kListed = 5;
  constexpr size_t kLongestCompared = 200;
  const std::string lower = absl::AsciiStrToLower(std::string(wanted.substr(0, kLongestCompared)));
  const size_t most_typos = std::clamp<size_t>(lower.size() / 3, 2, 4);
  std::set<std::pair<size_t, std::string>> ranked;
  for (const std::string& name : names) {
    const std::string candidate = absl::AsciiStrToLower(name);
    if (candidate.find(lower) != std::string::npos) {
      ranked.emplace(candidate.size() - lower.size(), name);
    } else if (candidate.size() <= lower.size() + most_typos) {
      const size_t distance = EditDistance(lower, candidate);
      if (distance <= most_typos) ranked.emplace(distance, name);
    }
    if (ranked.size() > kListed) ranked.erase(std::prev(ranked.end()));
  }
  std::vector<std::string> near;
  near.reserve(ranked.size());
  for (const auto& [distance, name] : ranked) near.push_back(name);
  return near;
}

std::string DidYouMean(std::string_view wanted, std::span<const std::string> names) {
  const std::vector<std::string> near = NearMatches(wanted, names);
  return near.empty() ? "" : "; did you mean " + absl::StrJoin(near, ", ") + "?";
}

}  // namespace cairn
