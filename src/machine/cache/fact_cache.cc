#include "machine/cache/fact_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/own_file.h"
#include "base/user_folders.h"

namespace cairn {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHashLetters = 32;
constexpr const char* kSecretName = "secret";
constexpr const char* kTallyName = "tally";
constexpr uint64_t kSpareShare = 8;  // A trim leaves one part in so many free.

struct SharedCacheChoice {
  fs::path folder;
  void (*on_refusal)(const std::string&) = nullptr;
};

SharedCacheChoice& Choice() {
  static SharedCacheChoice choice;
  return choice;
}

// Reading counts as a use, which keeps the entry longer.
FileDescriptor OpenOwnFile(const fs::path& path, uint64_t most_bytes) {
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 ||
      static_cast<uint64_t>(status.st_size) > most_bytes) {
    return {};
  }
  futimens(file.get(), nullptr);
  return file;
}

std::optional<std::string> ReadOwnFile(const fs::path& path, uint64_t most_bytes) {
  const FileDescriptor file = OpenOwnFile(path, most_bytes);
  const off_t size = file ? lseek(file.get(), 0, SEEK_END) : -1;
  if (size < 0) return std::nullopt;
  std::string bytes(size, '\0');
  if (pread(file.get(), bytes.data(), bytes.size(), 0) != size) return std::nullopt;
  return bytes;
}

std::string StampOf(const struct stat& status) {
  return fmt::format("{} {} {} {}.{} {}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

}  // namespace

std::unique_ptr<FactCache> FactCache::Open(const fs::path& folder, uint64_t most_bytes) {
  std::unique_ptr<FactCache> cache(new FactCache(MakePrivateFolder(folder / "facts"), most_bytes));
  struct stat own{};
  if (cache->folder_.empty() || stat(OwnFilePath().c_str(), &own) != 0 || !cache->LoadSecret())
    return nullptr;
  cache->build_ = fmt::format("{} {}.{} ", own.st_size, own.st_mtim.tv_sec, own.st_mtim.tv_nsec);
  return cache;
}

// If two processes make one at once, the loser's entries are never found.
bool FactCache::LoadSecret() {
  const auto stored = ReadOwnFile(folder_ / kSecretName, secret_.size());
  if (stored && stored->size() == secret_.size() &&
      std::ranges::count(*stored, stored->front()) < std::ssize(secret_) / 4) {
    std::ranges::copy(*stored, secret_.begin());
    return true;
  }
  if (getrandom(secret_.data(), secret_.size(), 0) != std::ssize(secret_)) return false;
  Store(kSecretName, {secret_});
  return access((folder_ / kSecretName).c_str(), R_OK) == 0;
}

std::string FactCache::Hash(Bytes bytes) const {
  const XXH128_hash_t hash =
      XXH3_128bits_withSecret(bytes.data(), bytes.size(), secret_.data(), secret_.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string FactCache::NameOf(std::string_view key) const {
  return Hash(AsBytes(build_ + std::string(key)));
}

std::string FactCache::ChecksumOf(const std::string& name, Bytes facts) const {
  return Hash(AsBytes(name + Hash(facts)));
}

std::optional<std::string> FactCache::KeyOf(const MappedFile& file, uint64_t most_read) {
  constexpr size_t kLeastToRemember = 512 << 10;
  // A file that is changed again within one tick of its clock keeps its times.
  constexpr time_t kSecondsToSettle = 2;
  const struct stat* status = file.status();
  if (status == nullptr || (status->st_mode & S_IWOTH) != 0) return std::nullopt;
  const size_t size = file.bytes().size();
  const std::string stamp = fmt::format("stamp {} {}", StampOf(*status), size);
  const bool is_remembered = size >= kLeastToRemember;
  if (auto key = is_remembered ? Read(stamp) : std::nullopt) return key;
  if (size > most_read) return std::nullopt;
  const bool has_settled = status->st_ctim.tv_sec + kSecondsToSettle < time(nullptr);
  const bool is_shared = (status->st_mode & S_IWGRP) != 0;
  std::string key = fmt::format("{} {}:{}", Hash(file.bytes()), status->st_uid,
                                is_shared ? std::to_string(status->st_gid) : "");
  if (is_remembered && has_settled) Write(stamp, AsBytes(key));
  return key;
}

std::optional<Bytes> FactCache::FactsIn(const std::string& name, Bytes entry) const {
  if (entry.size() < kHashLetters) return std::nullopt;
  const Bytes facts = entry.first(entry.size() - kHashLetters);
  return AsText(entry).ends_with(ChecksumOf(name, facts)) ? std::optional(facts) : std::nullopt;
}

std::optional<std::string> FactCache::Read(std::string_view key) const {
  const std::string name = NameOf(key);
  std::optional<std::string> entry = ReadOwnFile(folder_ / name, most_bytes_);
  const std::optional<Bytes> facts = entry ? FactsIn(name, AsBytes(*entry)) : std::nullopt;
  if (!facts) return std::nullopt;
  entry->resize(facts->size());
  return entry;
}

// An entry is only ever replaced, and never written in place, so it stays as it was checked.
MappedFile FactCache::Map(std::string_view key) const {
  const std::string name = NameOf(key);
  const FileDescriptor file = OpenOwnFile(folder_ / name, most_bytes_);
  if (!file) return {};
  try {
    MappedFile entry = MappedFile::Private(file);
    const std::optional<Bytes> facts = FactsIn(name, entry.bytes());
    if (!facts || facts->empty()) return {};
    entry.Shorten(facts->size());
    return entry;
  } catch (const Error&) {
    return {};
  }
}

void FactCache::Store(const std::string& name, std::initializer_list<Bytes> parts) const {
  std::string staged = folder_ / (name + ".XXXXXX");
  const FileDescriptor file(mkostemp(staged.data(), O_CLOEXEC));
  if (!file) return;
  try {
    for (const Bytes part : parts) WriteAll(file, part);
    if (rename(staged.c_str(), (folder_ / name).c_str()) != 0) unlink(staged.c_str());
  } catch (const Error&) {
    unlink(staged.c_str());
  }
}

void FactCache::Write(std::string_view key, Bytes facts) {
  if (facts.size() > most_bytes_ / 8) return;
  const std::string name = NameOf(key);
  Store(name, {facts, AsBytes(ChecksumOf(name, facts))});
  if (AddToTally(facts.size() + kHashLetters) > kMostEntries / kSpareShare) Trim();
}

void FactCache::TryWrite(std::string_view key, absl::FunctionRef<ByteWriter()> make) noexcept {
  try {
    Write(key, make().bytes());
  } catch (const std::bad_alloc&) {
    return;
  }
}

// The tally has a byte for each entry's fair share of the room that any process has used since the
// last trim. It spares most writes a look at every entry. Returns its size.
uint64_t FactCache::AddToTally(uint64_t bytes) const {
  const uint64_t shares = bytes * kMostEntries / most_bytes_ + 1;
  const FileDescriptor tally(
      open((folder_ / kTallyName).c_str(),
           O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR));
  const std::string marks(shares, '.');
  if (write(tally.get(), marks.data(), marks.size()) != std::ssize(marks)) return UINT64_MAX;
  return lseek(tally.get(), 0, SEEK_CUR);
}

// Removes the entries that were used longest ago, and leaves room for those up to the next trim.
void FactCache::Trim() {
  unlink((folder_ / kTallyName).c_str());
  std::vector<std::tuple<Nanoseconds, uint64_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    struct stat status{};
    if (std::min(name.find_first_not_of("0123456789abcdef"), name.size()) == kHashLetters &&
        lstat(entry->path().c_str(), &status) == 0) {
      entries.emplace_back(ToNanoseconds(status.st_mtim), status.st_size, entry->path());
    }
  }
  std::ranges::sort(entries, std::greater());
  uint64_t bytes = 0;
  size_t count = 0;
  for (const auto& [used, size, path] : entries) {
    if ((bytes += size) > most_bytes_ - most_bytes_ / kSpareShare ||
        ++count > kMostEntries - kMostEntries / kSpareShare)
      unlink(path.c_str());
  }
}

void UseFactCache(fs::path folder, void (*on_refusal)(const std::string& folder)) {
  Choice() = {std::move(folder), on_refusal};
}

FactCache* SharedFactCache() {
  static const std::unique_ptr<FactCache> kCache = [] {
    const auto& [folder, on_refusal] = Choice();
    if (folder.empty()) return std::unique_ptr<FactCache>();
    std::unique_ptr<FactCache> cache = FactCache::Open(folder);
    if (!cache && on_refusal != nullptr) on_refusal(folder);
    return cache;
  }();
  return kCache.get();
}

}  // namespace cairn
