#include "formats/recording_folder.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "profile/file/recording_file.h"
#include "profile/reader.h"

namespace cairn {
namespace {

bool StartsAsRecording(const std::string& path) {
  constexpr uint64_t kEnoughBytes = 64;
  std::vector<uint8_t> buffer;
  return IsCairnFile(RecordingFile(path).Read(0, kEnoughBytes, buffer));
}

}  // namespace

Profile ReadRecordingFolder(const std::string& path) {
  std::vector<std::string> recordings;
  std::vector<std::string> others;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    const std::string name = entry.path().filename();
    if (std::error_code ignored;
        name.starts_with('.') || name.ends_with(".old") || !entry.is_regular_file(ignored)) {
      continue;
    }
    if (StartsAsRecording(entry.path())) {
      recordings.push_back(entry.path());
    } else {
      others.push_back(name);
    }
  }
  if (error) Fail("{}", error.message());
  if (recordings.empty()) {
    Fail("the folder holds no Cairn recording; a profile of another format must be named itself");
  }
  std::ranges::sort(recordings);
  Profile profile = ReadCairnFiles(recordings);
  if (!others.empty()) {
    profile.warnings.push_back(fmt::format("left out {} that Cairn did not record, such as {}",
                                           Counted(others.size(), "file"),
                                           std::ranges::min(others)));
  }
  return profile;
}

}  // namespace cairn
