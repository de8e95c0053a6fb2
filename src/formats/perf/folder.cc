#include "formats/perf/folder.h"

#include <filesystem>

#include "base/mapped_file.h"
#include "formats/perf/data.h"
#include "formats/text_input.h"

namespace cairn {
namespace {

MappedFile MapPerfFile(const std::string& folder, const std::string& name) {
  const FileDescriptor file = OpenRegularFile(folder + "/" + name);
  if (!file) Fail("its file {} is missing, or cannot be opened", name);
  return MappedFile::Private(file);
}

// One more than the highest N of the files data.N, so that a missing one is noticed.
size_t CountPerfFiles(const std::string& folder) {
  constexpr std::string_view kPrefix = "data.";
  size_t count = 0;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix)) continue;
    const auto number = ParseNumber<uint32_t>(std::string_view(name).substr(kPrefix.size()));
    if (number) count = std::max(count, *number + size_t{1});
  }
  return count;
}

}  // namespace

bool IsPerfFolder(const std::string& path) {
  const FileDescriptor file = OpenRegularFile(path + "/data");
  std::error_code ignored;
  return file && IsPerfData(MappedFile::Private(file).bytes()) &&
         (CountPerfFiles(path) != 0 || std::filesystem::is_directory(path + "/kcore_dir", ignored));
}

void ReadPerfFolder(const std::string& path, const SearchPaths& paths, ProfileBuilder& builder) {
  constexpr size_t kMaxFiles = 8192;
  const size_t count = CountPerfFiles(path);
  if (count > kMaxFiles) Fail("the folder has more than the limit of {} files", kMaxFiles);
  std::vector<MappedFile> files;
  std::vector<Input> others;
  for (size_t index = 0; index < count; ++index) {
    files.push_back(MapPerfFile(path, fmt::format("data.{}", index)));
    others.push_back({files.back().bytes(), {}, /*file_backed=*/true});
  }
  const MappedFile first = MapPerfFile(path, "data");
  ReadPerfFiles({first.bytes(), paths, /*file_backed=*/true}, others, builder);
}

}  // namespace cairn
