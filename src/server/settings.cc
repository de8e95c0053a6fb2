#include "server/settings.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/error.h"
#include "base/staged_file.h"

namespace cairn {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxBytes = 64 << 10;

// Empty if the user has no home.
fs::path SettingsPath() {
  const char* config = getenv("XDG_CONFIG_HOME");
  const char* home = getenv("HOME");
  if (config != nullptr && config[0] == '/') return fs::path(config) / "cairn/viewer.json";
  return home != nullptr && home[0] == '/' ? fs::path(home) / ".config/cairn/viewer.json" : "";
}

}  // namespace

std::string LoadViewerSettings() {
  std::error_code error;
  if (fs::file_size(SettingsPath(), error) > kMaxBytes) return "";
  return ReadFile(SettingsPath()).value_or("");
}

void SaveViewerSettings(const std::string& text) {
  const fs::path path = SettingsPath();
  if (path.empty()) Fail("cannot remember the settings, since HOME is not set");
  if (text.size() > kMaxBytes) Fail("the settings take over {} bytes", kMaxBytes);
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) Fail("cannot remember the settings in {}: {}", path.native(), error.message());
  StagedFile file(path, DEFFILEMODE, StagedFile::Earlier::kReplace);
  WriteAll(file.ForWriting(), AsBytes(text));
  file.Commit();
}

}  // namespace cairn
