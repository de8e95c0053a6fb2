#include "agent/store_writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/staged_file.h"

namespace cairn {
namespace {

constexpr uint64_t kStoreBlockBytes = 4096;

// Whole blocks, and its entry in its folder.
uint64_t BytesOnDisk(uint64_t size) {
  constexpr uint64_t kEntryBytes = 96;
  return (size + kStoreBlockBytes - 1) / kStoreBlockBytes * kStoreBlockBytes + kEntryBytes;
}

FileDescriptor OpenOrMakeFolder(const std::string& path, int flags = 0) {
  const bool is_new = mkdir(path.c_str(), S_IRWXU) == 0;
  if (!is_new && errno != EEXIST) FailWithErrno("cannot make {}", path);
  FileDescriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags));
  if (!folder) FailWithErrno("cannot open {}", path);
  if (is_new) GiveToUserOfSudo(folder);
  return folder;
}

}  // namespace

StoreWriter::StoreWriter(std::string path, uint64_t most_bytes)
    : path_(std::move(path)), most_bytes_(most_bytes) {
  while (path_.size() > 1 && path_.back() == '/') path_.pop_back();
  Open();
}

void StoreWriter::Open() {
  entries_.clear();
  segments_by_hour_.clear();
  file_bytes_ = 0;
  folder_ = {};
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), ignored);
  FileDescriptor folder = OpenOrMakeFolder(path_);
  if (faccessat(folder.get(), ".", W_OK, AT_EACCESS) != 0)
    FailWithErrno("cannot write to {}", path_);
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    Fail("another agent is writing to {}; give each a store of its own", path_);
  folder_ = std::move(folder);
  for (const std::string& hour : ListStoreHours(path_)) {
    for (const StoredSegment& segment : ListStoreHour(path_, hour)) {
      struct stat status{};
      if (fstatat(folder_.get(), segment.Path().c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
        Note(segment, status.st_size);
    }
    // An agent that is killed can leave an empty one.
    if (!segments_by_hour_.contains(hour)) unlinkat(folder_.get(), hour.c_str(), AT_REMOVEDIR);
  }
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return entry.segment.number; });
}

// Each hour is a folder, and so is the store, which also has a small file for each server.
uint64_t StoreWriter::bytes() const {
  constexpr uint64_t kOwnBlocks = 3;
  return file_bytes_ + (segments_by_hour_.size() + kOwnBlocks) * BytesOnDisk(1);
}

void StoreWriter::Note(const StoredSegment& segment, uint64_t size) {
  file_bytes_ += entries_.emplace_back(Entry{segment, BytesOnDisk(size)}).bytes;
  ++segments_by_hour_[segment.Hour()];
}

void StoreWriter::RemoveOldest() {
  const auto [segment, bytes] = entries_.front();
  const std::string hour = segment.Hour();
  const FileDescriptor folder(
      openat(folder_.get(), hour.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  // One that cannot be removed must not be forgotten, or the store would outgrow its size.
  if (folder && unlinkat(folder.get(), &segment.Path()[hour.size() + 1], 0) != 0 && errno != ENOENT)
    FailWithErrno("cannot remove {}/{}", path_, segment.Path());
  entries_.pop_front();
  file_bytes_ -= bytes;
  if (--segments_by_hour_[hour] > 0) return;
  segments_by_hour_.erase(hour);
  unlinkat(folder_.get(), hour.c_str(), AT_REMOVEDIR);
}

void StoreWriter::Write(const StoredSegment& segment, Bytes content) const {
  OpenOrMakeFolder(path_ + "/" + segment.Hour(), O_NOFOLLOW);
  const std::string path = path_ + "/" + segment.Path();
  StagedFile file(path, S_IRUSR | S_IWUSR, StagedFile::Earlier::kReplace);
  try {
    WriteAll(file.ForWriting(), content);
  } catch (const Error& error) {
    Fail("cannot write to {}: {}", path_, error.what());
  }
  file.Commit();
}

void StoreWriter::Add(const StoredSegment& segment, Bytes content) {
  // Someone may have removed the folder, or moved it away to keep it.
  if (std::error_code ignored; !std::filesystem::equivalent(path_, PathInProc(folder_), ignored))
    Open();
  const uint64_t needed = BytesOnDisk(content.size());
  const auto size_with_it = [&] {
    return bytes() + needed + (segments_by_hour_.contains(segment.Hour()) ? 0 : BytesOnDisk(1));
  };
  while (!entries_.empty() && size_with_it() > most_bytes_) RemoveOldest();
  try {
    Write(segment, content);
  } catch (const Error&) {
    // On a full disk the store stays as large as it is, and turns over. It gives up no more than
    // the new segment needs, since whatever has filled the disk may take that room too.
    struct statvfs disk{};
    if (fstatvfs(folder_.get(), &disk) != 0 ||
        (disk.f_bavail * disk.f_frsize >= 2 * needed && (disk.f_files == 0 || disk.f_favail > 1))) {
      throw;
    }
    for (const uint64_t before = bytes(); entries_.size() > 1 && before - bytes() < needed;)
      RemoveOldest();
    Write(segment, content);
  }
  Note(segment, content.size());
}

}  // namespace cairn
