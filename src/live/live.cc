#include "live/live.h"

#include <absl/strings/strip.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/error.h"
#include "capture/output_file.h"
#include "live/live_screen.h"
#include "profile/writer.h"

namespace cairn {
namespace {

// Keeps the terminal for the view alone. The command inherits what stands in its place.
class BorrowedTerminal {
 public:
  BorrowedTerminal() {
    if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0)
      Fail("live needs a terminal; without one, use `cairn record` and `cairn top`");
    if (!held_back_)
      FailWithErrno("cannot make a temporary file in /tmp, for what the command prints");
    fcntl(fileno(held_back_.get()), F_SETFD, FD_CLOEXEC);
    const FileDescriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    for (int number = 0; number < std::ssize(originals_); ++number) {
      if (isatty(number) == 0) continue;
      originals_.at(number) = FileDescriptor(fcntl(number, F_DUPFD_CLOEXEC, 0));
      dup2(number == STDIN_FILENO ? nothing.get() : fileno(held_back_.get()), number);
    }
  }

  ~BorrowedTerminal() {
    for (int number = 0; number < std::ssize(originals_); ++number) {
      if (originals_.at(number)) dup2(originals_.at(number).get(), number);
    }
    std::array<char, 1 << 16> bytes{};
    ssize_t count = 0;
    for (off_t offset = 0;
         (count = pread(fileno(held_back_.get()), bytes.data(), bytes.size(), offset)) > 0;
         offset += count)
      std::fwrite(bytes.data(), 1, count, stdout);
    std::fflush(stdout);
  }

  const FileDescriptor& input() const { return originals_[STDIN_FILENO]; }
  const FileDescriptor& output() const { return originals_[STDOUT_FILENO]; }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> held_back_{std::tmpfile(), std::fclose};
  std::array<FileDescriptor, 3> originals_;
};

// It never replaces a file, such as one of an earlier run.
std::string SaveUnderNewName(const std::string& output, ProfileBuilder builder) try {
  std::string path;
  std::error_code ignored;
  for (int number = 1; path.empty() || std::filesystem::exists(path, ignored); ++number)
    path = fmt::format("{}.{}.cairn", std::string(absl::StripSuffix(output, ".cairn")), number);
  OutputFile file(path);
  ProfileWriter::WriteAll(builder, [&](Bytes bytes) { file.Write(bytes); });
  file.Claim();
  return "Saved " + path;
} catch (const Error& error) {
  return fmt::format("Not saved: {}", error.what());
}

// What the recorder's threads, the screen's and the caller's share.
struct LiveState {
  RecentSlices recent;
  std::atomic<bool> has_left = false;
};

// The screen has a thread of its own, so that a slow terminal never holds up the recording.
class LiveKeeper : public Keeper {
 public:
  LiveKeeper(const LiveOptions& live, uint32_t frequency, Ingest& ingest,
             const BorrowedTerminal& borrowed, LiveState& state)
      : state_(state),
        slicer_(ingest, kSecond / frequency),
        terminal_(std::in_place, borrowed.input(), borrowed.output()),
        thread_([this, &live](const std::stop_token& stop) { Show(live, stop); }) {}

  void Advance(Nanoseconds time) override {
    constexpr Nanoseconds kInterval = 500 * kMillisecond;
    if (time >= next_cut_ && slicer_.TryCut(time)) next_cut_ = time + kInterval;
    if (std::optional<Slice> slice = slicer_.TakeNamed()) state_.recent.Add(*std::move(slice));
  }

  void Finish(Nanoseconds end) override {
    thread_ = {};
    for (Slice& slice : slicer_.Finish(end)) state_.recent.Add(std::move(slice));
  }

 private:
  void Show(const LiveOptions& live, const std::stop_token& stop) {
    LiveScreen screen(terminal_.value(), state_.recent,
                      std::bind_front(SaveUnderNewName, live.output));
    while (!stop.stop_requested() && screen.Step()) continue;
    terminal_.reset();
    if (stop.stop_requested()) return;
    state_.has_left = true;
    // The recorder passes it on to the command, or else ends.
    kill(getpid(), SIGTERM);
  }

  LiveState& state_;
  Slicer slicer_;
  Nanoseconds next_cut_ = 250 * kMillisecond;
  std::optional<Terminal> terminal_;
  std::jthread thread_;
};

}  // namespace

LiveEnd RunLive(const LiveOptions& live, RecordOptions options) {
  LiveState state{RecentSlices(live.window)};
  const BorrowedTerminal borrowed;
  options.output = "/dev/null";
  options.make_keeper = [&](const KeeperContext& context) {
    return std::make_unique<LiveKeeper>(live, options.frequency, context.ingest, borrowed, state);
  };
  const Command::Exit exit = Record(options, [](const RecordTotals& /*totals*/) {});
  return {state.has_left ? std::nullopt : std::optional(exit),
          MakePage(ProfileToShow(state.recent.Get()), {})};
}

}  // namespace cairn
