#include "live/live.h"

#include <ranges>

#include "capture/events/event_names.h"
#include "cli/output.h"
#include "cli/subcommand.h"
#include "cli/target_flags.h"

namespace cairn {
namespace {

class LiveSubcommand : public Subcommand {
 public:
  void Declare(Arguments& arguments) override {
    target_.Declare(arguments);
    arguments.Seconds({"--window", "SECONDS", "Show the samples of this long; by default 5"},
                      window_);
    arguments.Text({"-o,--output", "FILE", "Saves are named NAME.1.cairn and so on"}, live_.output);
  }

  int Run() override {
    constexpr size_t kLastRows = 10;
    target_.Apply();
    live_.window = window_.value_or(live_.window);
    if (live_.window == 0 || live_.window > 600 * kSecond)
      throw UsageError("--window takes more than 0 seconds, and at most 10m");
    Tracefs tracefs;
    options_.events = ParseEvents({{std::string(kProfileEvent)}}, {}, tracefs);
    options_.ingest.runtime_frames = true;
    options_.warn = Warn;
    try {
      const auto [exit, page] = RunLive(live_, options_);
      Output out;
      out.Line(page.title);
      out.Heading(page.heading);
      for (const Page::Row& row : page.rows | std::views::take(kLastRows)) out.Line(row.text);
      out.Finish();
      if (exit) DieAs(*exit);
      return exit ? exit->status : 0;
    } catch (const CommandError& error) {
      Complain(error.what());
      return error.status();
    }
  }

  int FailureStatus() const override {
    return options_.command.empty() ? kExitFailed : kExitRecorderFailed;
  }

 private:
  RecordOptions options_;
  TargetFlags target_{options_};
  LiveOptions live_;
  std::optional<Nanoseconds> window_;
};

const Registered<LiveSubcommand> kLiveEntry("live",
                                            "The hottest functions and stacks of the last seconds");

}  // namespace
}  // namespace cairn
