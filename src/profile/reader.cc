#include "profile/reader.h"

#include "base/error.h"
#include "base/work_meter.h"
#include "profile/facts.h"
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
  } else if (intact) {
    warnings.push_back(fmt::format(
        "the recording was cut short or damaged at byte {} of {}; its first {:.2f} s are intact",
        *intact, file->size(), InUnits(duration, kSecond)));
  }
  if (repeats) warnings.emplace_back("it repeats a recording that was read, which counts once");
  return warnings;
}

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

Profile ReadCairnFiles(const std::vector<std::string>& paths) {
  SegmentJoiner joiner;
  std::vector<std::string> warnings;
  WorkMeter meter(paths.size());
  // All files share what one may spend on checking bytes that no question needs.
  uint64_t checked_bytes = kCheckedWholeBytes;
  for (const std::string& path : paths) {
    const std::string name = path.substr(path.rfind('/') + 1);
    try {
      const auto file = std::make_shared<const RecordingFile>(path);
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
