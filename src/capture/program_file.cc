#include "capture/program_file.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "runtimes/python/build.h"

namespace cairn {

std::filesystem::path FindProgram(const std::string& name) {
  std::error_code error;
  if (name.find('/') != std::string::npos) return std::filesystem::canonical(name, error);
  const char* list = std::getenv("PATH");
  for (const absl::string_view folder :
       absl::StrSplit(list != nullptr ? list : "/bin:/usr/bin", ':')) {
    const std::filesystem::path path = std::filesystem::path(std::string(folder)) / name;
    if (access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, error))
      return std::filesystem::canonical(path, error);
  }
  return {};
}

bool LikelyRunsPython(std::span<const std::string> command) try {
  constexpr size_t kMostSearchedBytes = 256 << 10;
  const auto speaks_of_python = [](std::string_view text) {
    return text.find("python") != std::string_view::npos || text.ends_with(".py");
  };
  if (command.empty()) return false;
  if (std::ranges::any_of(command, speaks_of_python)) return true;
  const std::filesystem::path path = FindProgram(command.front());
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  MappedFile bytes = MappedFile::Private(file);
  if (const std::string_view text = AsText(bytes.bytes()); text.starts_with("#!"))
    return speaks_of_python(text.substr(0, text.find('\n')));
  const ElfImage image(std::move(bytes), path);
  const Section* names = image.FindSection(".dynstr");
  return python::HasInterpreter(image) ||
         (names != nullptr &&
          AsText(names->stored).substr(0, kMostSearchedBytes).find("libpython") !=
              std::string_view::npos);
} catch (const Error&) {
  return false;
}

}  // namespace cairn
