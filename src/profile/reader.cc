#include "profile/reader.h"

#include "base/error.h"
#include "base/work_meter.h"
#include "profile/facts.h"
#include "profile/file/chunk.h"
#include "profile/file/segment_joiner.h"

namespace cairn {
namespace {

uint32_t VersionOf(const RecordingFile& file) {
  std::vector<uint8_t> buffer;
  ByteReader in(file.Read(0, kFileHeaderBytes, buffer), "the recording");
  if (in.remaining() < kFileHeaderBytes) Fail("the recording is cut short inside its header");
  if (!IsCairnFile(in.Take(kFileMagic.size()))) Fail("this is not a Cairn recording");
  const auto version = in.Read<uint32_t>();
  if (version == 0 || version > kFileVersion) {
    Fail(
        "the recording has format version {}, and this Cairn reads versions up to {}; it is "
        "damaged, or needs a newer Cairn",
        version, kFileVersion);
  }
  return version;
}

// Returns the warnings.
std::vector<std::string> AddSegments(const std::shared_ptr<const RecordingFile>& file,
                                     uint64_t checked_bytes, SegmentJoiner& joiner) {
  Nanoseconds duration = 0;
  bool repeats = false;
  const auto take = [&](Segment segment) {
    duration = std::max(duration, facts::Number(segment.profile, facts::kDuration).value_or(0));
    repeats |= !joiner.Add(std::move(segment));
  };
  const std::optional<uint64_t> intact =
      VersionOf(*file) == 1 ? ReadVersion1(file, take) : ReadVersion2(file, checked_bytes, take);
  std::vector<std::string> warnings;
  if (intact && file->being_written()) {
    warnings.push_back(
        fmt::format("the recording is still being written; these are its first "
                    "{:.2f} s",
                    InUnits(duration, kSecond)));
  } else if (intact == file->size()) {
    warnings.push_back(
        fmt::format("the recording was cut short, as when its recorder is killed; its first {:.2f} "
                    "s are intact",
                    InUnits(duration, kSecond)));
  } else if (intact) {
    warnings.push_back(fmt::format(
        "the recording was cut short or damaged at byte {} of {}; its first {:.2f} s are intact",
        *intact, file->size(), InUnits(duration, kSecond)));
  }
  if (repeats) warnings.emplace_back("it repeats a recording that was read, which counts once");
  return warnings;
}

using Files = std::vector<std::shared_ptr<const RecordingFile>>;

// Copies of a recording start alike, and the joiner takes the first that it gets. One may have been
// made while the recording ran, so the longest goes first. All other files keep their order.
Files LongestCopiesFirst(const Files& files) {
  constexpr size_t kThroughFirstChunk =
      kFileHeaderBytes + sizeof(ChunkHeader) + sizeof(SegmentStart);
  absl::flat_hash_map<std::string, size_t> first_copies;
  Files ordered;
  for (const auto& file : files) {
    ordered.push_back(file);
    if (VersionOf(*file) == 1) continue;
    std::vector<uint8_t> buffer;
    const std::string_view start = AsText(file->Read(0, kThroughFirstChunk, buffer));
    auto& first =
        ordered[first_copies.try_emplace(std::string(start), ordered.size() - 1).first->second];
    if (file->size() > first->size()) std::swap(first, ordered.back());
  }
  return ordered;
}

std::string NameInFolder(const std::string& path) { return path.substr(path.rfind('/') + 1); }

Profile WithWarnings(Profile profile, const std::vector<std::string>& warnings) {
  profile.warnings.insert(profile.warnings.begin(), warnings.begin(), warnings.end());
  return profile;
}

}  // namespace

bool IsCairnFile(Bytes bytes) { return AsText(bytes).starts_with(kFileMagic); }

Profile ReadCairnFile(FileDescriptor file, uint64_t checked_bytes) {
  SegmentJoiner joiner;
  const std::vector<std::string> warnings =
      AddSegments(std::make_shared<const RecordingFile>(std::move(file)), checked_bytes, joiner);
  return WithWarnings(std::move(joiner).Finish(), warnings);
}

Profile ReadCairnFile(Bytes bytes, uint64_t checked_bytes) {
  return ReadCairnFile(RecordingFile::InMemory(bytes), checked_bytes);
}

Profile ReadCairnFiles(const std::vector<std::string>& paths, std::optional<DatedSpan> span) {
  // A folder can hold more files than a process may have open.
  constexpr size_t kMostKeptOpen = 256;
  std::vector<std::string> warnings;
  Files files;
  for (const std::string& path : paths) {
    try {
      const auto file = std::make_shared<const RecordingFile>(path, files.size() < kMostKeptOpen);
      VersionOf(*file);
      files.push_back(file);
    } catch (const Error& error) {
      warnings.push_back(fmt::format("left out {}: {}", NameInFolder(path), error.what()));
    }
  }
  if (files.empty() && !warnings.empty()) Fail("{}", warnings.front());
  SegmentJoiner joiner(span);
  WorkMeter meter(files.size());
  // Small files are checked whole, until this many bytes have been. The rest are opened by their
  // index.
  uint64_t checked_bytes = kCheckedWholeBytes;
  for (const auto& file : LongestCopiesFirst(files)) {
    const std::string name = NameInFolder(file->path());
    try {
      for (const std::string& warning : AddSegments(file, checked_bytes, joiner)) {
        warnings.push_back(fmt::format("{}: {}", name, warning));
      }
      if (file->size() <= checked_bytes) checked_bytes -= file->size();
    } catch (const Error& error) {
      Fail("{}: {}", name, error.what());
    }
    meter.Advance(1);
  }
  return WithWarnings(std::move(joiner).Finish(), warnings);
}

}  // namespace cairn
