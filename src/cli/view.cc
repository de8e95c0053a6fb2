#include "analysis/query/view.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "analysis/stacks/source_files.h"
#include "base/error.h"
#include "cli/reading_command.h"
#include "formats/open.h"
#include "server/http_server.h"
#include "server/viewer.h"

namespace cairn {
namespace {

// Without a desktop, xdg-open would start a text browser, which cannot show the page.
void OpenBrowser(std::string url) {
  const auto is_set = [](const char* name) {
    return getenv(name) != nullptr && *getenv(name) != 0;
  };
  if (!is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY") && !is_set("BROWSER")) return;
  std::string program = "xdg-open";
  const std::array<char*, 3> words = {program.data(), url.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  // Ctrl+C is for the viewer, and must not close the browser.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return Warn(fmt::format("cannot run xdg-open: {}; open the URL yourself", ErrnoText(error)));
  }
  std::thread([pid] { waitpid(pid, nullptr, 0); }).detach();
}

class ViewCommand : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Number({"--port", "N", "Listen here, on 127.0.0.1; 0 is any free port"}, 0,
                     UINT16_MAX, port_);
    arguments.Flag("--no-open", "Only print the URL", no_open_);
    arguments.List({"--source", "DIR", "Show source files from here, not from the current folder"},
                   sources_);
    arguments.Text({"--compare", "OLD", "Compare with this earlier recording"}, old_path_);
  }

  bool TakesNegativeWeights() const override { return true; }
  bool DefersTransforms() const override { return true; }
  // Its timeline would otherwise show all the time that was not read as idle.
  StoreOrigin OriginOfStore() const override { return StoreOrigin::kFirstRead; }

  // A store may hold months. The page can open any other time.
  TimeRange FirstRange() const override {
    constexpr Nanoseconds kLatest = 600 * kSecond;
    TimeRange range = AskedRange();
    const std::vector<std::string> hours = ListStoreHours(path());
    if (hours.empty() || range.HasClockTimes() || range.from.value != 0 ||
        range.to.value != kEndOfTime)
      return range;
    const DatedSpan span = SpanOfStore(path(), hours);
    range.from.value = span.duration - std::min(span.duration, kLatest);
    return range;
  }

  // The page applies the conditions itself, so that they can be taken back.
  void NoteUnchanged(const Profile& profile) override {
    unchanged_ = std::make_unique<Profile>(profile);
  }

  void Present(const Profile& profile, Output& out) override {
    // A wrong selection is better reported here than in the page.
    const Selection start = selection_;
    selection_.transforms = {};
    Select(profile);
    if (sources_.empty()) sources_.emplace_back(".");
    Viewer::Options options{path(),       start,    {symbol_folders_}, SourceFolders(sources_),
                            conditions(), old_path_};
    if (!old_path_.empty()) {
      const auto old = std::make_shared<Profile>(OpenProfile(old_path_, {symbol_folders_}));
      NameSourceFilesApart(*old);
      for (const std::string& warning : old->warnings) Warn(warning);
      options.old = old;
    }
    Viewer viewer(unchanged_ ? *unchanged_ : profile, std::move(options));
    HttpServer server(port_, std::bind_front(&Viewer::Answer, &viewer));
    for (const int stop : {SIGINT, SIGTERM}) std::signal(stop, [](int) { _exit(0); });
    if (json_) {
      out.Print(Json::Document({{"url", server.Url()}}));
    } else {
      out.Prose(server.Url());
    }
    out.Finish();
    if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "Press Ctrl+C to stop the viewer.\n");
    if (!no_open_) OpenBrowser(server.Url());
    server.Serve();
  }

  uint64_t port_ = 0;
  bool no_open_ = false;
  std::vector<std::string> sources_;
  std::string old_path_;
  std::unique_ptr<Profile> unchanged_;
};

const Registered<ViewCommand> kCommand("view", "The table, timeline and flame graph in a browser");

}  // namespace
}  // namespace cairn
