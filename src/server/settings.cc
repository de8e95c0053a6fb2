#include "server/settings.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/file_descriptor.h"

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
  const fs::path fresh = fmt::format("{}.{}", path.native(), gettid());
  if (!(std::ofstream(fresh) << text << std::flush) || rename(fresh.c_str(), path.c_str()) != 0) {
    const std::string reason = error ? error.message() : ErrnoText(errno);
    fs::remove(fresh, error);
    Fail("cannot remember the settings in {}: {}", path.native(), reason);
  }
}

}  // namespace cairn
