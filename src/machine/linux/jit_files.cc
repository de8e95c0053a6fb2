#include "machine/linux/jit_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/task_status.h"
#include "machine/linux/mapped_binary.h"

namespace cairn {
namespace {

constexpr off_t kMaxPerfMapBytes = 1 << 30;

// In real time; zero if not known.
Nanoseconds StartOf(uint32_t pid) {
  const std::optional<TaskTimes> times = ReadTaskTimes(pid);
  return times ? Now(CLOCK_REALTIME) - Now(CLOCK_BOOTTIME) + times->start : 0;
}

}  // namespace

JitFiles::JitFiles(uint32_t pid) : started_(StartOf(pid)), root_(OpenRootOf(pid)) {
  pid_in_namespace_ = TaskStatusNumber(pid, "NSpid").value_or(pid);
  owner_ = TaskStatusNumber(pid, "Uid").value_or(geteuid());
  // The JVM writes its map as it exits, and a container's mounts end with it.
  tmp_ = FileDescriptor(openat(root_.get(), "tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (tmp_) root_ = {};
}

bool JitFiles::IsJitDump(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("jit-") && name.ends_with(".dump");
}

void JitFiles::AddJitDump(const MapRecord& record) {
  FileDescriptor file = OpenMappedBinary(record, record.path);
  const std::lock_guard lock(mutex_);
  if (!file) return;
  jit_dump_ = std::move(file);
  has_any_ = true;
}

MappedFile JitFiles::MapJitDump() const {
  const std::lock_guard lock(mutex_);
  return jit_dump_ ? MappedFile::Private(jit_dump_) : MappedFile();
}

void JitFiles::FindPerfMap() {
  if (perf_map_) return;
  const std::string path = fmt::format("/tmp/perf-{}.map", pid_in_namespace_);
  FileDescriptor file =
      tmp_ ? OpenInRoot(tmp_, path.substr(path.rfind('/'))) : OpenInRoot(root_, path);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return;
  const Nanoseconds written = ToNanoseconds(status.st_mtim);
  if (status.st_uid != owner_) {
    refusal_ = path + " was not used, since it is not the process's owner's";
  } else if (written + kSecond < started_) {
    refusal_ = path + " was not used, since an earlier process wrote it";
  } else {
    perf_map_ = std::move(file);
    has_any_ = true;
    refusal_.clear();
    tmp_ = {};
    root_ = {};
  }
}

uint64_t JitFiles::PerfMapBytes() {
  const std::lock_guard lock(mutex_);
  FindPerfMap();
  struct stat status{};
  return perf_map_ && fstat(perf_map_.get(), &status) == 0 ? status.st_size : 0;
}

std::string JitFiles::ReadPerfMap() {
  std::string text(std::min<off_t>(static_cast<off_t>(PerfMapBytes()), kMaxPerfMapBytes), '\0');
  if (text.empty()) return text;
  text.resize(std::max<ssize_t>(pread(perf_map_.get(), text.data(), text.size(), 0), 0));
  return text;
}

std::string JitFiles::Advice(const char* of_runtime) const {
  const std::lock_guard lock(mutex_);
  if (of_runtime != nullptr && *of_runtime == 0) return "";
  if (!refusal_.empty()) return refusal_;
  if (has_any()) return "";
  return of_runtime != nullptr
             ? of_runtime
             : "generated code has names only if its runtime writes a perf map or a jitdump";
}

}  // namespace cairn
