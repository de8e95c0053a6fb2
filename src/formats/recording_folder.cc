#include "formats/recording_folder.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "profile/file/recording_file.h"
#include "profile/reader.h"

namespace cairn {
namespace {

// A file that cannot be read may be one, and the reader then says why it is left out.
bool MayBeRecording(const std::string& path) {
  constexpr uint64_t kEnoughBytes = 64;
  std::vector<uint8_t> buffer;
  try {
    return IsCairnFile(RecordingFile(path, true).Read(0, kEnoughBytes, buffer));
  } catch (const Error&) {
    return true;
  }
}

// A clock gives all samples of one recording the same period. A row with a count has that many.
bool HasSeveralRates(const Profile& profile) {
  const EventSet* samples = profile.FindEvents(kProfileEvent);
  const auto period = samples != nullptr
                          ? samples->kind.FindField(kPeriodField, FieldType::kDuration)
                          : std::nullopt;
  if (!period) return false;
  const std::optional<size_t> count = samples->kind.FindField(kCountField);
  std::set<int64_t> periods;
  for (const auto& entry : samples->blocks) {
    const auto& fields = entry.block->fields;
    if (*period < fields.size() && fields[*period].min == fields[*period].max)
      periods.insert(fields[*period].min /
                     (count ? std::max<int64_t>(fields.at(*count).min, 1) : 1));
  }
  return periods.size() > 1;
}

}  // namespace

bool IsRecordingInFolder(const std::string& file, const std::string& folder) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (std::filesystem::equivalent(entry.path(), file, error))
      return entry.is_regular_file(error) && MayBeRecording(file);
  }
  return false;
}

FolderListing ListFolder(const std::string& path) {
  FolderListing listing;
  auto& [recordings, others] = listing;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    const std::string name = entry.path().filename();
    if (std::error_code ignored;
        name.starts_with('.') || name.ends_with(".old") || !entry.is_regular_file(ignored)) {
      continue;
    }
    if (MayBeRecording(entry.path())) {
      recordings.push_back(entry.path());
    } else {
      others.push_back(entry.path());
    }
  }
  if (error) Fail("{}", error.message());
  std::ranges::sort(recordings);
  std::ranges::sort(others);
  return listing;
}

Profile ReadRecordingFolder(const std::string& path) {
  const auto [recordings, others] = ListFolder(path);
  if (recordings.empty()) {
    Fail("the folder holds no Cairn recording; a profile of another format must be named itself");
  }
  Profile profile = ReadCairnFiles(recordings);
  if (!others.empty()) {
    profile.warnings.push_back(fmt::format(
        "left out {}, such as {}; in a folder, only uncompressed Cairn recordings are read",
        Counted(others.size(), "file"), std::filesystem::path(others.front()).filename().string()));
  }
  if (recordings.size() > 1) WarnOfSeveralRates(profile);
  return profile;
}

void WarnOfSeveralRates(Profile& profile) {
  if (!HasSeveralRates(profile)) return;
  profile.warnings.emplace_back(
      "the recordings were sampled at different rates, so counts mislead; use --weight cpu");
}

}  // namespace cairn
