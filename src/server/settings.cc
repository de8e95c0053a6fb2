#include "server/settings.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <nlohmann/json.hpp>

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

fs::path PathWithFolder() {
  fs::path path = SettingsPath();
  if (path.empty()) Fail("cannot remember the settings, since HOME is not set");
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) Fail("cannot remember the settings in {}: {}", path.native(), error.message());
  return path;
}

// Deep nesting would overflow the stack of a merge. Bad text gives no object.
nlohmann::json ParseShallow(const std::string& text) {
  constexpr int kDeepest = 8;
  const auto is_shallow = [](int depth, auto&&...) { return depth <= kDeepest; };
  return nlohmann::json::parse(text, is_shallow, /*allow_exceptions=*/false);
}

}  // namespace

std::string LoadViewerSettings() {
  std::error_code error;
  if (fs::file_size(SettingsPath(), error) > kMaxBytes) return "";
  return ReadFile(SettingsPath()).value_or("");
}

void SaveViewerSettings(const std::string& text) {
  if (text.size() > kMaxBytes) Fail("the settings take over {} bytes", kMaxBytes);
  StagedFile file(PathWithFolder(), DEFFILEMODE, StagedFile::Earlier::kReplace);
  WriteAll(file.ForWriting(), AsBytes(text));
  file.Commit();
}

void ChangeViewerSettings(const std::string& patch) {
  const nlohmann::json change = ParseShallow(patch);
  if (!change.is_object()) Fail("the change of the settings is not a JSON object");
  // The file is replaced, so its folder has the lock.
  const FileDescriptor folder(open(PathWithFolder().parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  flock(folder.get(), LOCK_EX);
  nlohmann::json settings = ParseShallow(LoadViewerSettings());
  settings.merge_patch(change);
  SaveViewerSettings(settings.dump(2) + "\n");
}

}  // namespace cairn
