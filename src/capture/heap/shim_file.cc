#include "capture/heap/shim_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/user_folders.h"
#include "shim/protocol.h"

namespace cairn {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kShimPrefix = "libcairn_shim-";

// The folders that everyone shares come last, since a cleaner may free the name there.
std::vector<std::string> ParentsForShim() {
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  return {runtime != nullptr && *runtime == '/' ? runtime : "",
          "/run",
          "/var/cache",
          CacheHome(),
          "/var/tmp",
          "/tmp",
          "/dev/shm"};
}

// A recorder holds a lock on its file, from a moment after it has made it.
void RemoveAbandonedShims(const fs::path& folder) {
  constexpr time_t kSecondsToLock = 60;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (!entry->path().filename().string().starts_with(kShimPrefix)) continue;
    const FileDescriptor file = OpenRegularFile(entry->path());
    struct stat status{};
    if (file && fstat(file.get(), &status) == 0 &&
        status.st_mtime + kSecondsToLock < time(nullptr) &&
        flock(file.get(), LOCK_SH | LOCK_NB) == 0) {
      unlink(entry->path().c_str());
    }
  }
}

// Many systems mount /run or /tmp with noexec, and a disk may be full.
bool CanHoldLibrary(const FileDescriptor& file) {
  constexpr off_t kRoom = 256 << 10;
  void* code = mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
  if (code == MAP_FAILED) return false;
  munmap(code, 1);
  return fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, kRoom) == 0 || errno == EOPNOTSUPP;
}

}  // namespace

FileDescriptor CreateInMemory(const char* name) {
  FileDescriptor file(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) FailWithErrno("cannot make the memory for --heap");
  return file;
}

std::string PathForOthers(const FileDescriptor& file) {
  std::error_code error;
  const std::string self = fs::read_symlink("/proc/self", error);
  if (error) Fail("--heap needs /proc to be mounted: {}", error.message());
  return fmt::format("/proc/{}/fd/{}", self, file.get());
}

ShimFile::ShimFile() {
  for (const std::string& parent : ParentsForShim()) {
    is_private_ = CreateUnder(parent);
    if (is_private_) return;
  }
  file_ = CreateInMemory("libcairn_shim.so");
  path_ = PathForOthers(file_);
}

// The folder stays, so that its name is never free for another user to take.
ShimFile::~ShimFile() {
  if (is_private_) unlink(path_.c_str());
}

bool ShimFile::CreateUnder(const std::string& parent) {
  constexpr std::string_view kSuffix = ".so";
  std::error_code error;
  const fs::path folder = fs::canonical(parent, error) / fmt::format("cairn-heap-{}", geteuid());
  path_ = folder / fmt::format("{}XXXXXX{}", kShimPrefix, kSuffix);
  // The loader splits LD_PRELOAD at the first two, and expands the third.
  if (error || path_.find_first_of(" :$") != std::string::npos ||
      path_.size() >= sizeof heap::ShimSettings().shim_path) {
    return false;
  }
  const bool is_new = mkdir(folder.c_str(), S_IRWXU) == 0;
  if (IsOutOfOthersReach(folder)) {
    RemoveAbandonedShims(folder);
    file_ = FileDescriptor(mkostemps(path_.data(), kSuffix.size(), O_CLOEXEC));
    if (file_ && flock(file_.get(), LOCK_EX) == 0 && CanHoldLibrary(file_)) return true;
    if (file_) unlink(path_.c_str());
  }
  if (is_new) rmdir(folder.c_str());
  return false;
}

}  // namespace cairn
