#include <fmt/core.h>

#include "base/text.h"
#include "capture/command.h"
#include "capture/recorder.h"
#include "cli/reading_command.h"

namespace cairn {
namespace {

constexpr int kExitRecorderFailed = 125;

class RecordSubcommand : public Subcommand {
 public:
  void Declare(Arguments& arguments) override {
    constexpr uint64_t kMaxFrequency = 100'000;
    constexpr uint64_t kMaxDepth = 1'000'000;
    arguments.CommandLine("The command to run and record, after --", options_.command);
    arguments.Text({"-o,--output", "FILE", "The recording; an earlier one is kept as FILE.old"},
                   output_);
    arguments.Number({"-F,--frequency", "HZ", "Samples for each second of CPU time"}, 1,
                     kMaxFrequency, frequency_);
    arguments.Seconds({"-d,--duration", "SECONDS", "Stop recording after this long"},
                      options_.duration);
    arguments.Text({"--unwinder", "SOURCES", "Where rules come from, in order, joined by commas"},
                   unwinder_);
    arguments.Choice({"--capture", "", "Walk stacks in the kernel, or copy them out"},
                     {"auto", "kernel", "copy"}, capture_);
    arguments.Number({"--max-depth", "N", "The most frames in a stack"}, 1, kMaxDepth, max_depth_);
  }

  int Run() override {
    if (options_.command.empty()) throw UsageError("give a command to record, after --");
    options_.output = output_;
    options_.frequency = frequency_;
    options_.ingest.max_depth = max_depth_;
    options_.ingest.sources = SourceList::Parse(unwinder_);
    if (capture_ == "kernel") options_.capture = CaptureChoice::kKernel;
    if (capture_ == "copy") options_.capture = CaptureChoice::kCopy;
    options_.warn = Warn;
    try {
      return Record(options_, [&](const RecordTotals& totals) { Report(totals); });
    } catch (const CommandError& error) {
      Complain(error.what());
      return error.status();
    }
  }

  int FailureStatus() const override {
    return options_.command.empty() ? kExitFailed : kExitRecorderFailed;
  }

 private:
  void Report(const RecordTotals& totals) const {
    const std::string whole =
        totals.stacks > 0 ? WholeShare(totals.stacks - totals.broken, totals.stacks) + " whole, "
                          : "";
    const std::string file = output_ == kDefaultRecording ? "" : " " + output_;
    Complain(fmt::format("{}, {}{} lost, {} in {}. Next: cairn tree{}",
                         Counted(totals.events, "sample"), whole, WithCommas(totals.lost),
                         ByteSize(totals.file_bytes), output_, file));
  }

  RecordOptions options_;
  std::string output_{kDefaultRecording};
  uint64_t frequency_ = options_.frequency;
  uint64_t max_depth_ = kDefaultMaxDepth;
  std::string unwinder_ = "auto";
  std::string capture_ = "auto";
};

const Registered<RecordSubcommand> kCommand("record", "Record a command, with whole call stacks");

}  // namespace
}  // namespace cairn
