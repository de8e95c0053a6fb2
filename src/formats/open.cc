#include "formats/open.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/mapped_file.h"
#include "base/text.h"
#include "formats/etl/reader.h"
#include "formats/folded.h"
#include "formats/json/reader.h"
#include "formats/json/slabs.h"
#include "formats/other_kinds.h"
#include "formats/perf/data.h"
#include "formats/perf/folder.h"
#include "formats/perf/script.h"
#include "formats/pprof/reader.h"
#include "formats/recording_folder.h"
#include "formats/sysprof/reader.h"
#include "formats/text_input.h"
#include "formats/unpack.h"
#include "ingest/naming.h"
#include "profile/facts.h"
#include "profile/reader.h"
#include "profile/tags.h"

namespace cairn {
namespace {

struct Format {
  std::string_view name;  // Empty if the reader names the format in its errors.
  bool (*matches)(Bytes start);
  void (*read)(const Input& input, ProfileBuilder& builder);
};

// Those with the surest signs come first.
constexpr std::array kFormats = {
    Format{"perf.data", IsPerfData, ReadPerfData},
    Format{"ETL", IsEtl, ReadEtl},
    Format{"Sysprof capture", IsSysprof, ReadSysprof},
    Format{"", json::HasSlabs, ReadJsonProfile},
    Format{"pprof", IsPprof, ReadPprof},
    Format{"", IsJsonObject, ReadJsonProfile},
    Format{"perf script", IsPerfScript, ReadPerfScript},
    Format{"folded stacks", IsFolded, ReadFolded},
};

// A format is known by this many bytes.
constexpr size_t kStartBytes = 1 << 20;

Bytes StartOf(Bytes bytes) { return bytes.first(std::min(bytes.size(), kStartBytes)); }

const Format* FormatOf(Bytes bytes) {
  const Bytes start = StartOf(bytes);
  // Several formats have no sure sign, so those that are not read are ruled out first.
  if (!DescribeOtherKind(start).empty()) return nullptr;
  const auto* found =
      std::ranges::find_if(kFormats, [&](const Format& format) { return format.matches(start); });
  return found != kFormats.end() ? found : nullptr;
}

bool IsProfile(Bytes bytes) { return IsCairnFile(bytes) || FormatOf(bytes) != nullptr; }

// It stops early if what comes is no profile, since that may never end.
MappedFile ReadPipe(const FileDescriptor& pipe) {
  constexpr uint64_t kMaxBytes = uint64_t{16} << 30;
  const FileDescriptor copy(memfd_create("input", MFD_CLOEXEC));
  if (!copy) Fail("{}", ErrnoText(errno));
  std::vector<uint8_t> block(kStartBytes);
  for (uint64_t total = 0;;) {
    const ssize_t count = read(pipe.get(), block.data(), block.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) Fail("{}", ErrnoText(errno));
    if (count == 0) return MappedFile::Private(copy);
    WriteAll(copy, Bytes(block).first(count));
    const bool had_start = std::exchange(total, total + count) >= kStartBytes;
    if (total > kMaxBytes) Fail("a pipe may give {}; save it to a file", ByteSize(kMaxBytes));
    if (had_start || total < kStartBytes) continue;
    MappedFile start = MappedFile::Private(copy);
    const Bytes bytes = start.bytes();
    if (!IsProfile(bytes) && !IsPacked(bytes) && !HasUtf16Mark(bytes)) return start;
  }
}

Profile Build(std::string_view format, absl::FunctionRef<void(ProfileBuilder&)> read) {
  ProfileBuilder builder;
  try {
    read(builder);
  } catch (const Error& error) {
    Fail("{}{}{}", format, format.empty() ? "" : ": ", error.what());
  }
  return std::move(builder).Finish();
}

Profile ReadPlain(const Input& input) {
  if (input.bytes.empty()) Fail("the file is empty");
  if (IsCairnFile(input.bytes)) return ReadCairnFile(input.bytes);
  if (const Format* format = FormatOf(input.bytes)) {
    return Build(format->name, [&](ProfileBuilder& builder) { format->read(input, builder); });
  }
  if (const std::string other = DescribeOtherKind(StartOf(input.bytes)); !other.empty()) {
    Fail("{}", other);
  }
  Fail(
      "it is not a Cairn recording, nor perf.data, ETL, a Sysprof capture, a Firefox, pprof, V8 or "
      "speedscope profile, `perf script` text or folded stacks");
}

Profile ReadAny(const Input& input, int layers = 0) {
  constexpr int kMaxLayers = 2;
  if (HasUtf16Mark(input.bytes)) {
    return ReadPlain({AsBytes(Utf8FromUtf16(input.bytes)), input.paths});
  }
  if (!IsPacked(input.bytes)) return ReadPlain(input);
  if (layers == kMaxLayers) Fail("it is compressed more than {} times over", kMaxLayers);
  const Unpacked unpacked = Unpack(input.bytes, IsProfile);
  if (unpacked.cut_short && unpacked.content.empty()) {
    Fail("the compressed data is cut short at offset {}, before any content", input.bytes.size());
  }
  Profile profile = ReadAny({AsBytes(unpacked.content), input.paths}, layers + 1);
  if (unpacked.cut_short) profile.warnings.emplace_back("the compressed data is cut short");
  return profile;
}

Profile ReadPath(const std::string& path, const SearchPaths& paths) {
  FileDescriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file && errno == ENOENT) Fail("no such file; make one with `cairn record -- COMMAND`");
  if (!file || fstat(file.get(), &status) != 0) Fail("{}", ErrnoText(errno));
  if (S_ISDIR(status.st_mode) && path != "-") {
    if (!IsPerfFolder(path)) return ReadRecordingFolder(path);
    return Build("perf.data",
                 [&](ProfileBuilder& builder) { ReadPerfFolder(path, paths, builder); });
  }
  const bool is_pipe = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
  if (!is_pipe && !S_ISREG(status.st_mode)) Fail("it is not a file, a folder or a pipe");
  const MappedFile content = is_pipe ? ReadPipe(file) : MappedFile::Private(file);
  if (!is_pipe && IsCairnFile(content.bytes())) return ReadCairnFile(std::move(file));
  return ReadAny({content.bytes(), paths, /*file_backed=*/true});
}

Profile ReadRange(const std::string& path, const SearchPaths& paths, TimeRange& range,
                  StoreOrigin origin) {
  if (path != "-" && !ListStoreHours(path).empty()) return ReadStore(path, range, origin);
  Profile profile = ReadPath(path, paths);
  if (!range.HasClockTimes()) return profile;
  const std::optional<uint64_t> started = facts::Number(profile, facts::kStarted);
  if (!started) Fail("it has no date, so --from and --to must be seconds from its start");
  if (std::string warning = range.Resolve({*started, profile.Duration()}); !warning.empty())
    profile.warnings.push_back(std::move(warning));
  return profile;
}

}  // namespace

Profile OpenProfile(const std::string& path, const SearchPaths& paths) {
  TimeRange whole;
  return OpenProfile(path, paths, whole, StoreOrigin::kOldestSegment);
}

Profile OpenProfile(const std::string& path, const SearchPaths& paths, TimeRange& range,
                    StoreOrigin origin) {
  try {
    Profile profile = WithNames(ReadRange(path, paths, range, origin), paths);
    AddTagFields(profile);
    return profile;
  } catch (const Error& error) {
    Fail("cannot read {}: {}", path, error.what());
  }
}

}  // namespace cairn
