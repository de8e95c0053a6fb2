#include "cli/output.h"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "cli/progress_line.h"

namespace cairn {

void Complain(std::string_view message) {
  ProgressLine::Hide();
  std::fputs(fmt::format("cairn: {}\n", Printable(message)).c_str(), stderr);
}

void Warn(std::string_view message) { Complain(fmt::format("warning: {}", message)); }

void WarnIfNameMisleads(const std::string& path, std::string_view format) {
  struct Ending {
    const char* text;
    std::array<std::string_view, 3> formats;
    std::string_view advice;
  };
  constexpr auto kEndings =
      std::to_array<Ending>({{".json", {"json", "firefox", "sarif"}, "add --json for JSON"},
                             {".csv", {"csv"}, "`cairn table --csv` writes CSV"},
                             {".svg", {"svg"}, "`cairn export` writes a flame graph"},
                             {".png", {}, "`cairn export` writes a flame graph, as SVG"},
                             {".html", {"html"}, "`cairn export` writes a page"},
                             {".gz", {"firefox", "pprof"}, "it is not compressed"}});
  for (const auto& [text, formats, advice] : kEndings) {
    if (absl::EndsWithIgnoreCase(path, text) && std::ranges::count(formats, format) == 0)
      Warn(fmt::format("{} gets the format '{}'; {}", path, format, advice));
  }
}

Output::Output(const std::string& path) {
  if (!path.empty() && path != "-") {
    name_ = path;
    file_ = nullptr;
    staged_.emplace(path, DEFFILEMODE, StagedFile::Earlier::kReplace);
  } else if (winsize size{}; ioctl(fileno(file_), TIOCGWINSZ, &size) == 0) {
    constexpr size_t kFewestColumns = 40;
    if (size.ws_col >= kFewestColumns) width_ = size.ws_col;
    const char* no_color = std::getenv("NO_COLOR");
    bold_ = no_color == nullptr || no_color[0] == '\0';
  }
}

std::FILE* Output::File() {
  if (file_ == nullptr && staged_) {
    // A file past `ulimit -f` is an error to report, not a reason to die.
    std::signal(SIGXFSZ, SIG_IGN);
    owned_.reset(file_ = fdopen(fcntl(staged_->ForWriting().get(), F_DUPFD_CLOEXEC, 0), "w"));
  }
  if (file_ == nullptr) FailWithErrno("cannot write {}", name_);
  return file_;
}

void Output::Write(std::string_view bytes) {
  if (file_ == stdout) ProgressLine::Hide();
  if (std::fwrite(bytes.data(), 1, bytes.size(), File()) != bytes.size()) {
    FailWithErrno("cannot write {}", name_);
  }
}

void Output::Prose(std::string_view text) { Write(Printable(text) + '\n'); }

void Output::Line(std::string_view text) {
  // fmt counts characters, not bytes.
  const std::string whole = Printable(text);
  const bool fits = whole.size() <= width_ || fmt::format("{:.{}}", whole, width_) == whole;
  Write(fits ? whole + '\n' : fmt::format("{:.{}}…\n", whole, width_ - 1));
}

void Output::Heading(std::string_view text) {
  if (bold_) Write("\x1b[1m");
  Line(text);
  if (bold_) Write("\x1b[0m");
}

void Output::Columns(const std::vector<std::vector<std::string>>& lines, bool whole) {
  std::vector<size_t> widths(lines.front().size() - 1);
  for (const std::vector<std::string>& cells : lines) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  for (const std::vector<std::string>& cells : lines) {
    std::string text;
    for (size_t i = 0; i < widths.size(); ++i) text += fmt::format("{:>{}}  ", cells[i], widths[i]);
    text += cells.back();
    if (&cells == &lines.front()) {
      Heading(text);
    } else {
      whole ? Prose(text) : Line(text);
    }
  }
}

void Output::Print(const Json& document) { Write(document.Dump() + '\n'); }

void Output::Finish() {
  if (std::fflush(File()) != 0) FailWithErrno("cannot write {}", name_);
  if (staged_) staged_->Commit();
}

JsonList::JsonList(Json document, std::string_view key, Output& out) : out_(out) {
  const std::string text = document.Set(key, Json::Array()).Dump();
  out.Write(text.substr(0, text.rfind(']')));
}

void JsonList::Push(const Json& item) {
  if (!std::exchange(empty_, false)) out_.Write(",");
  out_.Write(item.Dump());
}

}  // namespace cairn
