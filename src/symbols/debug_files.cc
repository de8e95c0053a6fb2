#include "symbols/debug_files.h"

#include <absl/functional/function_ref.h>
#include <absl/strings/escaping.h>
#include <elf.h>
#include <elfutils/libdwelf.h>
#include <zlib.h>

#include <filesystem>

#include "base/error.h"
#include "base/root_folder.h"

namespace cairn {
namespace {

namespace fs = std::filesystem;
using Test = absl::FunctionRef<bool(const ElfImage&)>;

constexpr std::string_view kSystemFolder = "/usr/lib/debug";
constexpr size_t kMaxFilesInFolder = 100'000;

std::unique_ptr<ElfImage> OpenIf(const fs::path& path, Test wanted) {
  try {
    std::unique_ptr<ElfImage> image = ElfImage::Open(path);
    return wanted(*image) ? std::move(image) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

std::unique_ptr<ElfImage> FirstOf(const std::vector<fs::path>& paths, Test wanted) {
  for (const fs::path& path : paths) {
    if (auto image = OpenIf(path, wanted)) return image;
  }
  return nullptr;
}

std::unique_ptr<ElfImage> FirstInRoot(const std::vector<fs::path>& candidates,
                                      const SearchPaths& paths, Test wanted) {
  for (const fs::path& path : candidates) {
    try {
      const FileDescriptor file = OpenFile(path, paths);
      auto image = file ? std::make_unique<ElfImage>(MappedFile::Private(file), path) : nullptr;
      if (image && wanted(*image)) return image;
    } catch (const Error&) {
      continue;
    }
  }
  return nullptr;
}

// A user's folder may have any layout, and its files any names.
std::unique_ptr<ElfImage> SearchFolders(const SearchPaths& paths, Test wanted) {
  std::unique_ptr<ElfImage> image;
  ForEachFileInFolders(paths, [&](const fs::path& path) {
    image = OpenIf(path, wanted);
    return image == nullptr;
  });
  return image;
}

std::vector<fs::path> BuildIdPaths(const std::string& build_id, const SearchPaths& paths,
                                   std::string_view suffix) {
  std::vector<fs::path> found;
  if (build_id.size() <= 2 || build_id.find_first_of("/.") != std::string::npos) return found;
  const std::string name =
      fmt::format(".build-id/{}/{}{}", build_id.substr(0, 2), build_id.substr(2), suffix);
  for (const fs::path folder : paths.folders) found.push_back(folder / name);
  found.push_back(fs::path(kSystemFolder) / name);
  return found;
}

bool HasSymbols(const ElfImage& image) {
  return HasDwarf(image) || image.FindSection(".symtab") != nullptr;
}

bool HasCode(const ElfImage& image) {
  const Section* text = image.FindSection(".text");
  return text == nullptr ? !image.CodeExtent().empty() : text->type != SHT_NOBITS;
}

std::unique_ptr<ElfImage> FollowDebugLink(const ElfImage& image, const SearchPaths& paths) {
  GElf_Word checksum = 0;
  const char* link = dwelf_elf_gnu_debuglink(image.elf(), &checksum);
  if (link == nullptr) return nullptr;
  const fs::path name = fs::path(link).filename();
  const fs::path folder = fs::path(image.path()).parent_path();
  const auto matches = [&](const ElfImage& debug) {
    if (!HasSymbols(debug) || debug.path() == image.path()) return false;
    if (!image.build_id().empty()) return debug.build_id() == image.build_id();
    return crc32_z(0, debug.file_bytes().data(), debug.file_bytes().size()) == checksum;
  };
  std::vector<fs::path> candidates = {folder / name, folder / ".debug" / name,
                                      kSystemFolder / folder.relative_path() / name};
  if (auto debug = FirstInRoot(candidates, paths, matches)) return debug;
  candidates.clear();
  for (const fs::path more : paths.folders) candidates.push_back(more / name);
  return FirstOf(candidates, matches);
}

}  // namespace

FileDescriptor OpenFile(const std::string& path, const SearchPaths& paths) {
  return paths.root ? OpenInRoot(*paths.root, path) : OpenRegularFile(path);
}

void ForEachFileInFolders(const SearchPaths& paths,
                          absl::FunctionRef<bool(const fs::path&)> visit) {
  for (const std::string& folder : paths.folders) {
    std::error_code error;
    size_t count = 0;
    for (fs::recursive_directory_iterator entry(
             folder, fs::directory_options::skip_permission_denied, error);
         entry != fs::recursive_directory_iterator() && count < kMaxFilesInFolder;
         entry.increment(error), ++count) {
      if (!visit(entry->path())) return;
    }
  }
}

bool HasDwarf(const ElfImage& image) {
  const Section* info = image.FindSection(".debug_info");
  return info != nullptr ? info->type != SHT_NOBITS : image.FindSection(".zdebug_info") != nullptr;
}

std::unique_ptr<ElfImage> FindBinary(const ModuleIdentity& identity, const SearchPaths& paths) {
  const auto matches = [&](const ElfImage& image) {
    if (!HasCode(image)) return false;
    if (!identity.build_id.empty()) return image.build_id() == identity.build_id;
    if (identity.fingerprint != 0) return image.fingerprint() == identity.fingerprint;
    return fs::path(image.path()).filename() == identity.FileName();
  };
  if (identity.kind == ModuleKind::kVdso) {
    std::unique_ptr<ElfImage> own = ElfImage::OwnVdso();
    if (own && !identity.build_id.empty() && matches(*own)) return own;
  }
  std::vector<fs::path> candidates = BuildIdPaths(identity.build_id, paths, "");
  for (const fs::path folder : paths.folders) candidates.push_back(folder / identity.FileName());
  if (identity.path.starts_with('/') && !(paths.from_other_machine && identity.build_id.empty())) {
    candidates.emplace_back(identity.path);
  }
  // perf keeps a copy of each binary that it has sampled.
  if (const char* home = std::getenv("HOME")) {
    const SearchPaths cache{{std::string(home) + "/.debug"}};
    const char* name = identity.kind == ModuleKind::kVdso ? "/vdso" : "/elf";
    std::ranges::copy(BuildIdPaths(identity.build_id, cache, name), std::back_inserter(candidates));
  }
  if (auto image = FirstOf(candidates, matches)) return image;
  return SearchFolders(paths, matches);
}

std::unique_ptr<ElfImage> FindDebugImage(const std::string& build_id, const SearchPaths& paths) {
  if (build_id.empty()) return nullptr;
  const std::vector<fs::path> candidates = BuildIdPaths(build_id, paths, ".debug");
  const auto with_symbols = [&](const ElfImage& image) {
    return image.build_id() == build_id && HasSymbols(image);
  };
  const auto with_dwarf = [&](const ElfImage& image) {
    return with_symbols(image) && HasDwarf(image);
  };
  if (auto image = FirstOf(candidates, with_symbols)) return image;
  if (auto image = paths.root ? FirstInRoot(candidates, paths, with_symbols) : nullptr)
    return image;
  if (auto image = SearchFolders(paths, with_dwarf)) return image;
  return SearchFolders(paths, with_symbols);
}

std::unique_ptr<ElfImage> FindDebugImage(const ElfImage& image, const SearchPaths& paths) {
  if (auto debug = FollowDebugLink(image, paths)) return debug;
  return FindDebugImage(image.build_id(), paths);
}

std::optional<ModuleIdentity> SharedDebugLink(const ElfImage& image) {
  const Section* section = image.FindSection(".gnu_debugaltlink");
  if (section == nullptr) return std::nullopt;
  const std::string link(AsText(image.Contents(*section)));
  const size_t end = std::min(link.find('\0'), link.size());
  return ModuleIdentity{
      .path = link.substr(0, end),
      .build_id = absl::BytesToHexString(link.substr(std::min(end + 1, link.size())))};
}

std::unique_ptr<ElfImage> FindSharedDebugImage(const ElfImage& image, const SearchPaths& paths) {
  const std::optional<ModuleIdentity> link = SharedDebugLink(image);
  if (!link || link->build_id.empty()) return nullptr;
  const auto matches = [&](const ElfImage& shared) { return shared.build_id() == link->build_id; };
  std::vector<fs::path> candidates = BuildIdPaths(link->build_id, paths, ".debug");
  if (auto shared = FirstOf(candidates, matches)) return shared;
  std::error_code error;
  const fs::path own = paths.root ? fs::path(image.path()) : fs::canonical(image.path(), error);
  candidates.push_back(own.parent_path() / link->path);
  if (auto shared = FirstInRoot(candidates, paths, matches)) return shared;
  return SearchFolders(paths, matches);
}

}  // namespace cairn
