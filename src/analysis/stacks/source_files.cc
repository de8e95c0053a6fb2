#include "analysis/stacks/source_files.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>
#include <ranges>

namespace cairn {
namespace {

size_t CountSharedEnd(std::string_view first, std::string_view second) {
  return std::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend()).first -
         first.rbegin();
}

}  // namespace

std::vector<std::string> DistinctNames(const SourceFiles& files) {
  // In this order, the path that ends most like another is its neighbour.
  std::vector<size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::ranges::lexicographical_compare,
                    [&](size_t index) { return std::views::reverse(files[index]->path); });
  std::vector<size_t> shared(files.size());
  for (size_t i = 1; i < order.size(); ++i) {
    shared[order[i]] = CountSharedEnd(files[order[i]]->path, files[order[i - 1]]->path);
    shared[order[i - 1]] = std::max(shared[order[i - 1]], shared[order[i]]);
  }
  std::vector<std::string> names;
  for (size_t index = 0; index < files.size(); ++index) {
    const std::string& path = files[index]->path;
    const size_t bytes = std::max(shared[index], files[index]->FileName().size());
    const size_t slash =
        bytes < path.size() ? path.rfind('/', path.size() - bytes - 1) : std::string::npos;
    names.push_back(path.substr(slash + 1));
  }
  return names;
}

std::vector<std::optional<size_t>> PairFiles(const SourceFiles& before, const SourceFiles& after) {
  absl::flat_hash_map<std::string_view, std::vector<size_t>> by_name;
  for (size_t index = 0; index < after.size(); ++index)
    by_name[after[index]->FileName()].push_back(index);
  struct Pair {
    size_t likeness, before, after;
  };
  std::vector<Pair> pairs;
  for (size_t index = 0; index < before.size(); ++index) {
    const std::string& path = before[index]->path;
    for (const size_t other : by_name[before[index]->FileName()]) {
      const std::string& other_path = after[other]->path;
      pairs.push_back(
          {path == other_path ? SIZE_MAX : CountSharedEnd(path, other_path), index, other});
    }
  }
  std::ranges::stable_sort(pairs, std::greater(), &Pair::likeness);
  std::vector<std::optional<size_t>> partners(before.size());
  std::vector<bool> is_taken(after.size());
  for (const Pair& pair : pairs) {
    if (partners[pair.before] || is_taken[pair.after]) continue;
    partners[pair.before] = pair.after;
    is_taken[pair.after] = true;
  }
  return partners;
}

SourceFiles SourceFilesOf(const Profile& profile) {
  SourceFiles files;
  for (const Module& module : profile.modules) {
    if (IsInterpreted(module.identity.kind)) files.push_back(&module.identity);
  }
  return files;
}

void NameSourceFilesApart(Profile& profile) {
  const std::vector<std::string> names = DistinctNames(SourceFilesOf(profile));
  auto name = names.begin();
  for (Module& module : profile.modules) {
    if (IsInterpreted(module.identity.kind)) module.longer_name = *name++;
  }
}

}  // namespace cairn
