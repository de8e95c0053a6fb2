#include "symbols/windows/symbol_store.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/user_folders.h"
#include "symbols/windows/pdb_namer.h"

namespace cairn {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPointerName = "file.ptr";
enum HttpStatus : uint16_t {
  kOk = 200,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kGone = 410
};

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path CacheOf(const SymbolStore& store) {
  // A path such as C:\symbols means nothing here.
  if (!store.cache.empty() && store.cache.find('\\') == std::string::npos) return store.cache;
  return CacheHome() / "cairn/symbols";
}

// "a.pdb" is "a.pd_" when it is packed in a cabinet.
std::string PackedName(const std::string& name) { return name.substr(0, name.size() - 1) + "_"; }

std::string UrlEscaped(std::string_view name) {
  std::string text;
  for (const unsigned char byte : name) {
    const bool plain = absl::ascii_isalnum(byte) || byte == '.' || byte == '-' || byte == '_';
    text += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return text;
}

// A file that gets its name only once it is whole.
class PartFile {
 public:
  explicit PartFile(const fs::path& cache) : path_(cache / ".part-XXXXXX") {
    std::error_code ignored;
    fs::create_directories(cache, ignored);
    file_ = FileDescriptor(mkostemp(path_.data(), O_CLOEXEC));
    if (!file_) FailWithErrno("cannot write to the symbol cache {}", cache.string());
  }
  PartFile(const PartFile&) = delete;
  ~PartFile() { unlink(path_.c_str()); }

  const FileDescriptor& file() const { return file_; }
  const std::string& path() const { return path_; }
  void Keep(const fs::path& target) const {
    fs::create_directories(target.parent_path());
    fs::rename(path_, target);
  }
  bool IsPdb(const std::string& identity) const {
    try {
      return PdbNamer(path_).identity() == identity;
    } catch (const Error&) {
      return false;
    }
  }

 private:
  std::string path_;
  FileDescriptor file_;
};

void Keep(const PartFile& download, const std::string& identity, const fs::path& target) {
  if (!download.IsPdb(identity)) Fail("what it holds is not that build's PDB");
  download.Keep(target);
}

void Unpack(const FileDescriptor& cabinet, const SymbolStore& store, const std::string& identity,
            const fs::path& target) {
  const PartFile unpacked(CacheOf(store));
  LoadPdbModule().unpack(MappedFile::Private(cabinet).bytes(), unpacked.file().get());
  Keep(unpacked, identity, target);
}

// In place of a PDB, a store can hold a file.ptr that says where it is, or why it is gone. Returns
// that place; empty if there is no pointer.
std::string ReadPointer(const fs::path& path) {
  constexpr size_t kMostBytes = 4096;
  std::error_code error;
  const size_t size = fs::file_size(path, error);
  if (error) return "";
  if (size > kMostBytes) Fail("its file.ptr has over {} bytes", kMostBytes);
  const std::string text = ReadFile(path).value_or("");
  absl::string_view place = absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
  if (absl::ConsumePrefix(&place, "MSG:")) Fail("its file.ptr says: {}", std::string(place));
  return std::string(absl::StripAsciiWhitespace(absl::StripPrefix(place, "PATH:")));
}

std::string FollowPointer(std::string place, const fs::path& folder) {
  const std::string written = place;
  std::ranges::replace(place, '\\', '/');
  const fs::path path = folder / place;
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) {
    Fail("its file.ptr leads to {}, which is not here; give a folder that has it to --symbols",
         written);
  }
  return path;
}

// Returns the HTTP status. A server that gave none is not asked again, and counts as a miss.
long Download(const SymbolStore& store, const std::string& url, const PartFile& into) {
  static std::mutex mutex;
  static std::set<std::string> unreachable;
  if (const std::scoped_lock lock(mutex); unreachable.contains(store.place)) return kNotFound;
  try {
    return LoadPdbModule().download(url, into.file().get());
  } catch (const std::exception&) {
    const std::scoped_lock lock(mutex);
    unreachable.insert(store.place);
    throw;
  }
}

// Returns where the PDB is now: at `target`, or where a pointer led. Empty if the server has none.
std::string Fetch(const SymbolStore& store, const std::string& name, const std::string& identity,
                  const fs::path& target) {
  const std::string folder =
      fmt::format("{}/{}/{}/", store.place, UrlEscaped(name), absl::AsciiStrToUpper(identity));
  // Some servers forbid what they lack, so a refusal counts only if no other form is there.
  long refusal = 0;
  const auto got = [&](const std::string& url, const PartFile& into) {
    const long status = Download(store, url, into);
    if (status != kOk && status != kNotFound && status != kGone) refusal = status;
    return status == kOk;
  };
  const auto got_plain = [&](const std::string& url) {
    const PartFile plain(CacheOf(store));
    return got(url, plain) && (Keep(plain, identity, target), true);
  };
  if (got_plain(folder + UrlEscaped(name))) return target;
  if (const PartFile packed(CacheOf(store)); got(folder + UrlEscaped(PackedName(name)), packed)) {
    Unpack(packed.file(), store, identity, target);
    return target;
  }
  if (const PartFile pointer(CacheOf(store)); got(folder + kPointerName, pointer)) {
    const std::string place = ReadPointer(pointer.path());
    if (place.empty()) Fail("its file.ptr is empty");
    if (!SymbolStore{place}.IsServer()) return FollowPointer(place, "/");
    refusal = 0;
    if (got_plain(place)) return target;
    if (refusal == 0) Fail("its file.ptr leads to {}, which does not give it", place);
  }
  if (refusal == 0) return "";
  Fail("the server answered with HTTP status {}{}", refusal,
       refusal == kUnauthorized || refusal == kForbidden ? ", so it may need a login" : "");
}

// Stores come from a system where letter case does not matter.
std::vector<fs::path> PlacesIn(const fs::path& folder, const std::string& name,
                               const std::string& identity) {
  std::vector<fs::path> places;
  for (const std::string& spelling : std::set{name, absl::AsciiStrToLower(name)}) {
    for (const std::string& key : {absl::AsciiStrToUpper(identity), identity}) {
      places.push_back(folder / spelling / key / spelling);
      // A large store has one more level.
      if (!name.starts_with('.'))
        places.push_back(folder / spelling.substr(0, 2) / spelling / key / spelling);
    }
    places.push_back(folder / spelling);
  }
  return places;
}

}  // namespace

std::vector<SymbolStore> ParseSymbolPath(std::string_view text) {
  std::vector<SymbolStore> stores;
  std::string shared_cache;
  const std::vector<std::string> elements = absl::StrSplit(std::string(text), ';');
  for (const std::string& element : elements) {
    const std::vector<std::string> parts = absl::StrSplit(element, '*');
    const std::string keyword = absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts[0]));
    const size_t first = parts.size() == 1 ? 0 : keyword == "symsrv" ? 2 : 1;
    std::string cache = shared_cache;
    for (size_t i = first; i < parts.size(); ++i) {
      SymbolStore store{std::string(absl::StripAsciiWhitespace(parts[i])), cache};
      if (store.place.empty()) continue;
      while (store.IsServer() && store.place.ends_with('/')) store.place.pop_back();
      if (!store.IsServer() && i == first) cache = store.place;
      stores.push_back(std::move(store));
    }
    if (keyword == "cache" && first > 0) shared_cache = cache;
  }
  return stores;
}

std::vector<SymbolStore> StoresFromEnvironment() {
  return ParseSymbolPath(Variable("_NT_SYMBOL_PATH") + ";" + Variable("_NT_ALT_SYMBOL_PATH"));
}

std::vector<std::string> FindInStore(const SymbolStore& store, const std::string& name,
                                     const std::string& identity) {
  // Both come from untrusted files, and go into paths.
  if (name.find_first_not_of('.') == std::string::npos || name.starts_with("..") ||
      name.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos || identity.empty() ||
      !std::ranges::all_of(identity, absl::ascii_isxdigit)) {
    return {};
  }
  std::error_code ignored;
  std::vector<std::string> found;
  const fs::path cached = CacheOf(store) / name / absl::AsciiStrToUpper(identity) / name;
  try {
    if (store.IsServer()) {
      const std::string path =
          fs::exists(cached, ignored) ? cached.string() : Fetch(store, name, identity, cached);
      return path.empty() ? found : std::vector{path};
    }
    bool in_cache = false;
    for (const fs::path& place : PlacesIn(store.place, name, identity)) {
      if (fs::is_regular_file(place, ignored)) found.push_back(place);
      const FileDescriptor cabinet = OpenRegularFile(PackedName(place));
      if (cabinet && !fs::exists(cached, ignored)) Unpack(cabinet, store, identity, cached);
      in_cache |= static_cast<bool>(cabinet);
      if (in_cache || !found.empty()) continue;
      if (const std::string to = ReadPointer(place.parent_path() / kPointerName); !to.empty())
        found.push_back(FollowPointer(to, place.parent_path()));
    }
    if (in_cache && fs::exists(cached, ignored)) found.push_back(cached);
  } catch (const std::exception& error) {
    Fail("cannot get {} from {}: {}", name, store.place, error.what());
  }
  return found;
}

}  // namespace cairn
