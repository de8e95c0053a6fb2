#include "capture/program_file.h"

#include <absl/functional/function_ref.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "runtimes/hotspot/vm_structs.h"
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

namespace {

// It looks at the command's words, at the first line of its script, and at what its binary needs.
bool LikelyRuns(std::span<const std::string> command,
                absl::FunctionRef<bool(std::string_view)> speaks_of_it, std::string_view library,
                absl::FunctionRef<bool(const ElfImage&)> holds_it) try {
  constexpr size_t kMostSearchedBytes = 256 << 10;
  if (command.empty()) return false;
  if (std::ranges::any_of(command, speaks_of_it)) return true;
  const std::filesystem::path path = FindProgram(command.front());
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  MappedFile bytes = MappedFile::Private(file);
  if (const std::string_view text = AsText(bytes.bytes()); text.starts_with("#!"))
    return speaks_of_it(text.substr(0, text.find('\n')));
  const ElfImage image(std::move(bytes), path);
  const Section* names = image.FindSection(".dynstr");
  return holds_it(image) ||
         (names != nullptr && AsText(names->stored).substr(0, kMostSearchedBytes).find(library) !=
                                  std::string_view::npos);
} catch (const Error&) {
  return false;
}

}  // namespace

bool LikelyRunsPython(std::span<const std::string> command) {
  const auto speaks_of_it = [](std::string_view text) {
    return text.find("python") != std::string_view::npos || text.ends_with(".py");
  };
  return LikelyRuns(command, speaks_of_it, "libpython", python::HasInterpreter);
}

bool LikelyRunsJava(std::span<const std::string> command) {
  const auto speaks_of_it = [](std::string_view text) {
    return text.find("java") != std::string_view::npos || text.ends_with(".jar");
  };
  return LikelyRuns(command, speaks_of_it, "libjli",
                    [](const ElfImage& image) { return hotspot::Recognise(image).has_value(); });
}

}  // namespace cairn
