#include <fmt/core.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/command.h"
#include "capture/events/event_names.h"
#include "capture/recorder.h"
#include "capture/sites/span_choice.h"
#include "cli/reading_command.h"
#include "cli/target_flags.h"
#include "flight/flight_recorder.h"
#include "profile/waits.h"
#include "shim/byte_picker.h"

namespace cairn {
namespace {

class RecordSubcommand : public Subcommand {
 public:
  void Declare(Arguments& arguments) override {
    constexpr uint64_t kMaxDepth = 1'000'000;
    target_.Declare(arguments);
    arguments.Text({"-o,--output", "FILE", "The recording; an earlier one is kept as FILE.old"},
                   output_);
    arguments.Seconds({"-d,--duration", "SECONDS", "Stop recording after this long"},
                      options_.duration);
    arguments.Seconds({"--delay", "SECONDS", "Start recording after this long"}, delay_);
    arguments.List({"--stackwalk,-e,--event", "EVENTS",
                    "Record these with stacks, in place of Profile; see `cairn events`"},
                   with_stacks_);
    arguments.List({"--on", "EVENTS", "Also record these, without stacks"}, without_stacks_);
    arguments.Flag("--heap", "Record every allocation and release, in place of Profile",
                   options_.heap);
    arguments.Size(
        {"--heap-sample", "BYTES",
         "As --heap, but only a sample: about one for each BYTES allocated, such as 512K"},
        heap::kLongestSampleInterval, options_.heap_sample_bytes);
    arguments.List({"--allocator", "SPEC",
                    "With --heap, also probe a function, as in 'get(_,size)' or 'put(_,block)', or "
                    "a binary's own malloc"},
                   options_.allocators);
    arguments.Text(
        {"--unwinder", "SOURCES",
         "Where rules come from, in order: a list from cfi, sframe, pdata, go, code and fp"},
        unwinder_);
    arguments.Choice({"--capture", "", "Walk stacks in the kernel, or copy them out"},
                     {"auto", "kernel", "copy"}, capture_);
    arguments.Number({"--max-depth", "N", "The most frames in a stack"}, 1, kMaxDepth, max_depth_);
    arguments.Flag("--no-command-lines", "Leave out all arguments, which can hold secrets",
                   no_command_lines_);
    arguments.Flag("--no-runtime-frames", "Leave out the frames of runtimes such as Python",
                   no_runtime_frames_);
    arguments.Flag("-g", "As in perf; Cairn always records whole stacks", wants_stacks_);
    arguments.Text({"--call-graph", "MODE", "The same, whatever the mode"}, call_graph_);
    arguments.Group("Flight recorder");
    arguments.Seconds(
        {"--keep", "SECONDS",
         "Hold only the last seconds, in memory; SIGUSR2 saves them as NAME.1.cairn and so on"},
        keep_);
    arguments.Size({"--keep-size", "BYTES", "The most memory for those events; by default 256M"},
                   INT64_MAX, flight_.most_bytes);
    arguments.List({"--trigger", "CONDITION",
                    "Also save on this, such as 'cpu>90', 'duration>100ms' or 'crash'"},
                   triggers_);
    arguments.Seconds({"--trigger-pause", "SECONDS",
                       "How long a trigger rests after a save; by default --keep, and at least 10"},
                      trigger_pause_);
    arguments.Number({"--most-saves", "N", "How often triggers may save"}, 1, UINT32_MAX,
                     flight_.most_triggered_saves);
  }

  int Run() override {
    options_.heap |= options_.heap_sample_bytes != 0;
    ChooseTarget();
    if (output_ == "-") throw UsageError("a recording goes to a file, not to standard output");
    for (const std::string_view ending : {".svg", ".json", ".json.gz", ".pb.gz"}) {
      if (output_.ends_with(ending))
        Warn(fmt::format("{} will be a Cairn recording; `cairn export` makes other formats of it",
                         output_));
    }
    if (options_.duration == 0) throw UsageError("-d takes more than 0 seconds");
    if (with_stacks_.empty() && !options_.heap) with_stacks_.emplace_back(kProfileEvent);
    Tracefs tracefs;
    options_.events = ParseEvents(with_stacks_, without_stacks_, tracefs);
    options_.delay = delay_.value_or(0);
    options_.output = output_;
    options_.ingest.max_depth = max_depth_;
    options_.ingest.command_lines = !no_command_lines_;
    options_.ingest.runtime_frames = !no_runtime_frames_;
    options_.ingest.sources = SourceList::Parse(unwinder_);
    if (capture_ == "kernel") options_.capture = CaptureChoice::kKernel;
    if (capture_ == "copy") options_.capture = CaptureChoice::kCopy;
    options_.warn = [&](const std::string& warning) {
      EraseProgress();
      Warn(warning);
    };
    ChooseSpans(options_);
    ChooseKeeping();
    // A command shares the terminal, and would lose its prompt under the line of progress.
    if (options_.command.empty() && tcgetpgrp(STDERR_FILENO) == getpgrp()) {
      options_.on_progress = [&](const RecordTotals& totals) { ShowProgress(totals); };
    }
    try {
      const Command::Exit exit =
          Record(options_, [&](const RecordTotals& totals) { Report(totals); });
      DieAs(exit);
      return exit.status;
    } catch (const CommandError& error) {
      Complain(error.what());
      return error.status();
    }
  }

  int FailureStatus() const override {
    return options_.command.empty() ? kExitFailed : kExitRecorderFailed;
  }

 private:
  void ChooseTarget() {
    target_.Apply();
    if (options_.heap && options_.all_processes)
      throw UsageError("--heap goes with a command or -p, and not with -a");
    if (!options_.heap && !options_.allocators.empty())
      throw UsageError("--allocator needs --heap");
  }

  void ChooseKeeping() {
    const FlightOptions usual;
    if (!keep_ && (!triggers_.empty() || trigger_pause_ || flight_.most_bytes != usual.most_bytes ||
                   flight_.most_triggered_saves != usual.most_triggered_saves)) {
      throw UsageError("the flight recorder's flags need --keep");
    }
    if (!keep_) return;
    constexpr Nanoseconds kDay = 86'400 * kSecond;
    if (*keep_ == 0 || *keep_ > kDay)
      throw UsageError("--keep takes more than 0 seconds, and at most 24h");
    flight_.keep = *keep_;
    flight_.trigger_pause = trigger_pause_.value_or(std::max(*keep_, 10 * kSecond));
    for (const std::string& text : triggers_) flight_.triggers.push_back(TriggerSpec::Parse(text));
    flight_.on_saved = [&](const std::string& path, const std::string& reason,
                           const RecordTotals& totals) {
      EraseProgress();
      Complain(fmt::format("{}: saved {:.1f} s, {} in {}", reason,
                           InUnits(totals.duration, kSecond), Describe(totals), path));
    };
    KeepLastSeconds(flight_, options_);
  }

  std::string Describe(const RecordTotals& totals) const {
    const bool only_samples =
        !options_.heap && options_.events.size() == 1 && options_.events[0].name == kProfileEvent;
    const std::string whole =
        totals.stacks > 0 ? WholeShare(totals.stacks - totals.broken, totals.stacks) + " whole, "
                          : "";
    std::string lost = WithCommas(totals.lost) + " lost";
    if (!totals.lost_parts.empty()) lost += fmt::format(" (with {})", totals.lost_parts);
    if (totals.unsampled_cpu) {
      lost += fmt::format(", {:.1f} ms of CPU not sampled",
                          InUnits(*totals.unsampled_cpu, kMillisecond));
    }
    return fmt::format("{}, {}{}, {}", Counted(totals.events, only_samples ? "sample" : "event"),
                       whole, lost, ByteSize(totals.file_bytes));
  }

  void ShowProgress(const RecordTotals& totals) {
    fmt::print(stderr, "\r\033[Kcairn: {:.0f} s, {}\r", InUnits(totals.duration, kSecond),
               Describe(totals));
    shows_progress_ = true;
  }

  void EraseProgress() {
    if (shows_progress_.exchange(false)) fmt::print(stderr, "\033[K");
  }

  void Report(const RecordTotals& totals) {
    EraseProgress();
    Complain(fmt::format("{} in {}. Next: cairn {}{}", Describe(totals), output_, NextCommand(),
                         output_ == kDefaultRecording ? "" : " " + AsShellWord(output_)));
  }

  std::string NextCommand() const {
    if (options_.heap) return "heap";
    const auto& events = options_.events;
    const auto lasts = [](const WantedEvent& event) {
      const auto* sites = std::get_if<SiteRecipe>(&event.recipe);
      return sites != nullptr && sites->is_asked_for && sites->form != SiteRecipe::Form::kMoments;
    };
    if (std::ranges::any_of(events, lasts)) return "slowest";
    const auto walked = std::ranges::find_if(events, &WantedEvent::with_stack);
    if (walked == events.end()) return "dump";
    if (walked->name == waits::kEvent) return "waits";
    return events.size() == 1 || walked->name == kProfileEvent
               ? "tree"
               : "tree --event " + AsShellWord(walked->name);
  }

  RecordOptions options_;
  TargetFlags target_{options_};
  FlightOptions flight_;
  std::optional<Nanoseconds> keep_;
  std::optional<Nanoseconds> trigger_pause_;
  std::vector<std::string> triggers_;
  std::vector<std::string> with_stacks_;
  std::vector<std::string> without_stacks_;
  std::optional<Nanoseconds> delay_;
  bool wants_stacks_ = false;
  std::string call_graph_;
  bool no_command_lines_ = false;
  bool no_runtime_frames_ = false;
  std::atomic<bool> shows_progress_ = false;
  std::string output_{kDefaultRecording};
  uint64_t max_depth_ = kDefaultMaxDepth;
  std::string unwinder_ = "auto";
  std::string capture_ = "auto";
};

const Registered<RecordSubcommand> kRecordSubcommandEntry(
    "record", "Record a command or running processes, with whole call stacks");

}  // namespace
}  // namespace cairn
