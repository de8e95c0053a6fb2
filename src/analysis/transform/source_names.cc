#include "analysis/transform/source_names.h"

#include <algorithm>
#include <ranges>

namespace cairn {
namespace {

size_t CountSharedEnd(std::string_view first, std::string_view second) {
  return std::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend()).first -
         first.rbegin();
}

}  // namespace

void NameSourceFilesApart(Profile& profile) {
  std::vector<Module*> files;
  for (Module& module : profile.modules) {
    if (IsInterpreted(module.identity.kind)) files.push_back(&module);
  }
  // In this order, the path that ends most like another is its neighbour.
  std::ranges::sort(files, std::ranges::lexicographical_compare,
                    [](const Module* file) { return std::views::reverse(file->identity.path); });
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string& path = files[i]->identity.path;
    size_t shared = 0;
    if (i > 0) shared = CountSharedEnd(path, files[i - 1]->identity.path);
    if (i + 1 < files.size())
      shared = std::max(shared, CountSharedEnd(path, files[i + 1]->identity.path));
    if (shared < files[i]->identity.FileName().size()) continue;
    const size_t slash =
        shared < path.size() ? path.rfind('/', path.size() - shared - 1) : std::string::npos;
    files[i]->longer_name = path.substr(slash + 1);
  }
}

}  // namespace cairn
