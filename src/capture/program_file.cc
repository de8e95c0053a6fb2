#include "capture/program_file.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "runtimes/runtimes.h"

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

struct Hints {
  std::string_view program;  // It may be followed by a version, or by more.
  std::string_view extension;
  std::string_view library;
};

constexpr std::array<Hints, kJavaReader + 1> kHints = {{{"python", ".py", "libpython"},
                                                        {"node", ".js", "libnode."},
                                                        {"ruby", ".rb", "libruby"},
                                                        {"php", ".php", "libphp"},
                                                        {"perl", ".pl", "libperl."},
                                                        {"java", ".jar", "libjli."}}};

bool SpeaksOf(std::string_view text, const Hints& hints) {
  const auto names_it = [&](absl::string_view word) {
    return absl::StartsWith(word.substr(word.rfind('/') + 1), std::string(hints.program));
  };
  return text.ends_with(hints.extension) ||
         std::ranges::any_of(std::vector<absl::string_view>(
                                 absl::StrSplit(absl::string_view(text.data(), text.size()), ' ')),
                             names_it);
}

}  // namespace

std::vector<ReaderKind> LikelyRuntimesOf(std::span<const std::string> command) {
  constexpr size_t kMostSearchedBytes = 256 << 10;
  std::vector<ReaderKind> kinds;
  const auto add_those = [&](const auto& is_likely) {
    for (ReaderKind kind = 0; kind < kHints.size(); ++kind) {
      if (is_likely(kHints.at(kind))) kinds.push_back(kind);
    }
  };
  for (const std::string& word : command)
    add_those([&](const Hints& hints) { return SpeaksOf(word, hints); });
  if (command.empty() || !kinds.empty()) return kinds;
  const std::filesystem::path path = FindProgram(command.front());
  const FileDescriptor file = OpenRegularFile(path);
  if (!file) return kinds;
  MappedFile bytes = MappedFile::Private(file);
  if (const std::string_view text = AsText(bytes.bytes()); text.starts_with("#!")) {
    add_those([&](const Hints& hints) { return SpeaksOf(text.substr(0, text.find('\n')), hints); });
    return kinds;
  }
  try {
    const ElfImage image(std::move(bytes), path);
    if (const std::optional<cairn_language> language = LanguageHeldBy(image)) return {*language};
    if (const Section* names = image.FindSection(".dynstr")) {
      const std::string_view text = AsText(names->stored).substr(0, kMostSearchedBytes);
      add_those(
          [&](const Hints& hints) { return text.find(hints.library) != std::string_view::npos; });
    }
  } catch (const Error&) {
    return {};
  }
  return kinds;
}

}  // namespace cairn
