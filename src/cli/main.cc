#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/error.h"
#include "base/near_matches.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/user_folders.h"
#include "cli/output.h"
#include "cli/subcommand.h"
#include "machine/cache/fact_cache.h"

namespace cairn {
namespace {

using Entry = SubcommandEntry;

// Commands are listed in the order in which one comes to need them.
std::vector<Entry> Commands() {
  constexpr std::array<std::string_view, 20> kOrder = {
      "record", "live",      "agent", "events", "info",     "timeline", "top",
      "tree",   "butterfly", "table", "dump",   "annotate", "waits",    "slowest",
      "heap",   "doctor",    "diff",  "view",   "export",   "check"};
  std::vector<Entry> entries = AllSubcommands();
  std::ranges::sort(entries, {},
                    [&](const Entry& entry) { return std::ranges::find(kOrder, entry.name); });
  return entries;
}

void PrintCommands(std::FILE* out) {
  fmt::print(out,
             "Cairn is a profiler whose call stacks are whole, or say why not.\n\n"
             "Usage: cairn COMMAND [OPTIONS]\n\n");
  for (const Entry& entry : Commands()) fmt::print(out, "  {:<10} {}\n", entry.name, entry.summary);
  fmt::print(out,
             "\nStart with `cairn record -- PROGRAM`, then `cairn tree`. "
             "Each command has --help.\n");
}

// Only a folder that the user has named is worth a warning.
void ChooseCache() {
  if (const char* named = std::getenv("CAIRN_CACHE"); named != nullptr && *named != 0) {
    UseFactCache(named, [](const std::string& folder) {
      Warn(fmt::format(
          "the cache {} is not used: it cannot be written, or another user can write to it",
          Printable(folder)));
    });
  } else if (const std::filesystem::path home = CacheHome(); !home.empty()) {
    UseFactCache(home / "cairn", nullptr);
  }
}

int RunCommand(const Entry& entry, std::span<const std::string> words) {
  const std::unique_ptr<Subcommand> command = entry.make();
  try {
    Arguments arguments(std::string(entry.name), std::string(entry.summary));
    command->Declare(arguments);
    bool no_cache = false;
    arguments.Group("Options");
    arguments.Flag("--no-cache", "Do without the cache of facts about binaries", no_cache);
    const bool should_run = arguments.Parse({words.begin(), words.end()});
    if (!no_cache) ChooseCache();
    const int status = should_run ? command->Run() : 0;
    if (std::fflush(stdout) != 0) FailWithErrno("cannot write the output");
    return status;
  } catch (const UsageError& error) {
    Complain(fmt::format("{} (see `cairn {} --help`)", error.what(), entry.name));
    return kExitWrongUsage;
  } catch (const std::bad_alloc&) {
    Complain("out of memory");
  } catch (const std::exception& error) {
    Complain(error.what());
  }
  return command->FailureStatus();
}

// Otherwise the next file to be opened would take a closed descriptor's number, and get Cairn's
// messages. Input and output still fail as closed ones do, and a command finds all three closed.
void FillClosedDescriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0)
      open("/dev/null", O_CLOEXEC | (descriptor == STDOUT_FILENO ? O_RDONLY : O_WRONLY));
  }
}

// The tarball's launcher hides it from Cairn's own loader, but a command must have it.
void RestorePreload() {
  constexpr const char* kHidden = "CAIRN_HIDDEN_PRELOAD";
  if (const char* preload = std::getenv(kHidden)) setenv("LD_PRELOAD", preload, 1);
  unsetenv(kHidden);
}

int Main(std::vector<std::string> words) {
  RestorePreload();
  FillClosedDescriptors();
  if (words.empty()) {
    PrintCommands(stderr);
    return kExitWrongUsage;
  }
  if (words[0] == "help" && words.size() > 1) words = {words[1], "--help"};
  if (words[0] == "help" || words[0] == "--help" || words[0] == "-h") {
    PrintCommands(stdout);
    return 0;
  }
  if (words[0] == "--version") {
    constexpr std::string_view kCommit =
#include "commit.inc"
        ;
    fmt::print("cairn {} ({})\n", CAIRN_VERSION, kCommit);
    return 0;
  }
  // These are perf's words.
  if (words[0] == "report") {
    std::erase(words, "--stdio");
    const bool wants_calls = std::erase(words, "-g") > 0;
    words[0] = wants_calls ? "tree" : "top";
  }
  if (words[0] == "script") words[0] = "dump";
  if (words[0] == "list") words[0] = "events";
  const std::vector<Entry> commands = Commands();
  const auto entry = std::ranges::find(commands, words[0], &Entry::name);
  if (entry != commands.end()) {
    const int status = RunCommand(*entry, std::span(words).subspan(1));
    if (!DescribeShortage().empty()) Warn(DescribeShortage());
    return status;
  }
  std::vector<std::string> names(commands.size());
  std::ranges::transform(commands, names.begin(), &Entry::name);
  Complain(fmt::format("'{}' is not a command{} (see `cairn --help`)", words[0],
                       DidYouMean(words[0], names)));
  return kExitWrongUsage;
}

}  // namespace
}  // namespace cairn

int main(int argc, char** argv) { return cairn::Main({argv + 1, argv + argc}); }
