#include "machine/linux/live_processes.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "base/task_status.h"
#include "binary/process_maps.h"
#include "machine/linux/jit_files.h"

namespace cairn {
namespace {

constexpr size_t kMostHeldFiles = 512;
constexpr Nanoseconds kLongestHold = 10 * kSecond;

class ProcMemory : public ProcessMemory {
 public:
  explicit ProcMemory(FileDescriptor file) : file_(std::move(file)) {}

  size_t Read(ProcessAddress address, std::span<uint8_t> bytes) const override {
    const auto offset = static_cast<off_t>(address.value);
    return std::max<ssize_t>(pread(file_.get(), bytes.data(), bytes.size(), offset), 0);
  }

 private:
  FileDescriptor file_;
};

std::vector<MappedRegion> RegionsOf(uint32_t pid, ProcessAddress limit) {
  std::vector<MappedRegion> regions = ReadProcessMaps(pid, limit);
  // The main thread may have exited before the others.
  std::error_code error;
  for (std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", pid), error), end;
       regions.empty() && task != end; task.increment(error)) {
    regions = ReadProcessMaps(std::stoul(task->path().filename()), limit);
  }
  return regions;
}

// Throws an Error if it is no binary.
OpenedFile ReadImages(const FileDescriptor& file, const std::string& path, FileOffset start) {
  const auto offset = static_cast<int64_t>(start.value);
  MappedFile bytes = MappedFile::Private(file, offset);
  if (!LooksLikePe(bytes.bytes())) {
    return {.elf = std::make_unique<ElfImage>(std::move(bytes), path),
            .elf_for_names = std::make_unique<ElfImage>(MappedFile::Private(file, offset), path)};
  }
  auto image = std::make_unique<PeImage>(std::move(bytes), path);
  // .NET's precompiled code for Linux claims another machine, and is named as a JIT's is.
  if (image->machine() != Machine::kAmd64) return {.is_no_binary = true};
  return {.pe = std::move(image)};
}

}  // namespace

std::optional<Nanoseconds> LiveProcesses::EndedBy(uint32_t pid) const {
  const auto id = static_cast<pid_t>(pid);
  const bool is_gone = id > 0 && kill(id, 0) != 0 && errno == ESRCH;
  return is_gone ? std::optional(Now()) : std::nullopt;
}

void LiveProcesses::HoldMappedFile(const MapRecord& record) {
  const HeldKey key(record.device, record.inode);
  if (const std::lock_guard lock(mutex_);
      record.inode == 0 || held_.size() >= kMostHeldFiles || held_.contains(key)) {
    return;
  }
  ForeignRoots::Opened opened = roots_.Open(record, record.Identity().path);
  if (!opened.file) return;
  const std::lock_guard lock(mutex_);
  held_.try_emplace(key, Held{std::move(opened), record.time, Now()});
}

ForeignRoots::Opened LiveProcesses::TakeOrOpen(const MapRecord& record) {
  std::unique_lock lock(mutex_);
  // An earlier record may be of a deleted file, whose inode number the held one took over.
  if (const auto held = held_.find(HeldKey(record.device, record.inode));
      held != held_.end() && held->second.mapped_at <= record.time) {
    return std::move(held_.extract(held).mapped().opened);
  }
  lock.unlock();
  return roots_.Open(record, record.Identity().path);
}

OpenedFile LiveProcesses::OpenMappedFile(const MapRecord& record) {
  if (record.IsVdsoOf64Bits())
    return {.elf = ElfImage::OwnVdso(), .elf_for_names = ElfImage::OwnVdso()};
  const auto [file, root] = TakeOrOpen(record);
  try {
    OpenedFile opened =
        file ? ReadImages(file, record.Identity().path, record.image_start) : OpenedFile();
    opened.root = root;
    return opened;
  } catch (const Error&) {
    return {.is_no_binary = true};
  }
}

// Archives and self-extracting programs hold images at the start of a page. The nearest header
// before the code is its own.
std::optional<FileOffset> LiveProcesses::FindEmbeddedImage(const MapRecord& record) {
  constexpr uint64_t kMostBytesBeforeCode = 128 << 20;
  const FileDescriptor file = TakeOrOpen(record).file;
  for (FileOffset start = record.offset;
       file && start.value >= kPageBytes && record.offset - start <= kMostBytesBeforeCode;
       start = start - kPageBytes) {
    std::array<char, SELFMAG> magic{};
    if (pread(file.get(), magic.data(), magic.size(), static_cast<off_t>(start.value)) < 0) break;
    if (std::string_view(magic.data(), magic.size()) == ELFMAG) return start;
  }
  return std::nullopt;
}

void LiveProcesses::CloseUnused() {
  roots_.CloseUnused();
  const std::lock_guard lock(mutex_);
  absl::erase_if(
      held_, [now = Now()](const auto& entry) { return entry.second.since + kLongestHold < now; });
}

std::unique_ptr<ProcessMemory> LiveProcesses::OpenMemory(uint32_t pid) {
  FileDescriptor file(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC));
  return file ? std::make_unique<ProcMemory>(std::move(file)) : nullptr;
}

std::vector<ListedMapping> LiveProcesses::ListMappings(uint32_t pid) {
  return ListMappingsBelow(pid, ProcessAddress(UINT64_MAX));
}

std::vector<ListedMapping> ListMappingsBelow(uint32_t pid, ProcessAddress limit) {
  std::vector<ListedMapping> mappings;
  for (const auto& [range, offset, executable, device, inode, path] : RegionsOf(pid, limit)) {
    if (path == "[vsyscall]") continue;
    mappings.push_back({{.pid = pid,
                         .range = range,
                         .offset = offset,
                         .path = path.empty() ? "//anon" : path,
                         .device = device,
                         .inode = inode},
                        executable});
  }
  for (size_t i = 1; i < mappings.size(); ++i) {
    MapRecord& lower = mappings[i - 1].record;
    MapRecord& upper = mappings[i].record;
    if (lower.range.end != upper.range.start) continue;
    lower.borders_file |= upper.inode != 0;
    upper.borders_file |= lower.inode != 0;
  }
  return mappings;
}

// This is all memory that is executable and not writable, less the size of the program's text.
std::optional<uint64_t> LiveProcesses::CountCodeBytes(uint32_t pid) {
  const std::optional<uint64_t> kibibytes = TaskStatusNumber(pid, "VmLib");
  return kibibytes ? std::optional(*kibibytes << 10) : std::nullopt;
}

std::unique_ptr<JitFiles> LiveProcesses::OpenJitFiles(uint32_t pid) {
  return std::make_unique<JitFiles>(pid);
}

}  // namespace cairn
