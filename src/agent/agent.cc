#include "agent/agent.h"

#include <poll.h>

#include <csignal>

#include "agent/governor.h"
#include "agent/metrics_server.h"
#include "agent/publisher.h"
#include "base/error.h"
#include "base/task_status.h"
#include "base/text.h"
#include "capture/cpu_watch.h"
#include "capture/events/event_names.h"
#include "capture/recorder.h"
#include "capture/running_tasks.h"
#include "profile/waits.h"

namespace cairn {
namespace {

// One session of the agent. It ends when the CPUs change, since its perf events and rings are
// those of the CPUs that it began with.
class AgentKeeper : public Keeper {
 public:
  AgentKeeper(const AgentOptions& options, const KeeperContext& context, const CpuWatch& cpus,
              Publisher& publisher, AgentStatus& status)
      : options_(options),
        context_(context),
        cpus_(cpus),
        publisher_(publisher),
        status_(status),
        slicer_(context.ingest, kSecond / options.frequency),
        governor_(options.cpu_limit_percent / 100 * static_cast<double>(cpus.count())),
        next_cut_(options.every) {
    status.frequency = options.frequency;
  }

  void Start() override {
    const uint64_t restarts = status_.restarts;
    options_.log(fmt::format("sampling {} at {} Hz{}", Counted(cpus_.count(), "CPU"),
                             options_.frequency,
                             restarts == 0 ? "" : ", after " + Counted(restarts, "restart")));
  }

  void Advance(Nanoseconds time) override {
    if (time >= next_cut_ && slicer_.TryCut(time))
      next_cut_ = time - time % options_.every + options_.every;
    if (std::optional<Slice> slice = slicer_.TakeNamed()) {
      lost_samples_ += slice->lost_samples;
      Publish(*std::move(slice));
      Govern();
    }
    constexpr Nanoseconds kCheckInterval = 2 * kSecond;
    if (time < last_check_ + kCheckInterval) return;
    last_check_ = time;
    if (cpus_.HasChanged()) wants_to_end_ = true;
    // What is known of binaries that no longer run is the one thing that can be given up.
    constexpr uint64_t kAmpleKibibytes = 128 << 10;
    context_.ingest.binaries().KeepInstalled(TaskStatusNumber(kOwnProcess, "RssAnon") <
                                             kAmpleKibibytes);
  }

  void Save(Nanoseconds time) override { next_cut_ = std::min(next_cut_, time); }

  void Finish(Nanoseconds end) override {
    for (Slice& slice : slicer_.Finish(end)) Publish(std::move(slice));
  }

  bool WantsToEnd() const override { return wants_to_end_; }

 private:
  void Publish(Slice slice) {
    if (const std::string lost = losses::Describe(slice.builder.profile()); !lost.empty())
      options_.log(fmt::format("the kernel has dropped {}", lost));
    publisher_.Add(std::move(slice));
    for (const std::string& warning : context_.ingest.builder().TakeWarnings())
      options_.log(warning);
    if (const double step = slicer_.TakeClockStep(); step != 0)
      options_.log(fmt::format("the clock has jumped by {:+.1f} s; new segments follow it", step));
  }

  void Govern() {
    const uint16_t before = governor_.stride();
    const auto change = governor_.Judge({Now(), Now(CLOCK_PROCESS_CPUTIME_ID), lost_samples_});
    if (!change) return;
    for (Probe& probe : context_.probes) probe.stride = change->stride;
    const double rate = status_.frequency =
        static_cast<double>(options_.frequency) / change->stride;
    if (change->stride < before)
      return options_.log(fmt::format("raising the rate to {:.4g} Hz", rate));
    const std::string why =
        change->lost_samples > 0
            ? fmt::format("{} lost", Counted(change->lost_samples, "sample"))
            : fmt::format("the agent took {:.2f}% of the CPUs, and --cpu-limit is {}",
                          100 * change->cpus_used / static_cast<double>(cpus_.count()),
                          options_.cpu_limit_percent);
    options_.log(fmt::format("lowering the rate to {:.4g} Hz, with each sample counting as {}: {}",
                             rate, change->stride, why));
  }

  const AgentOptions& options_;
  const KeeperContext context_;
  const CpuWatch& cpus_;
  Publisher& publisher_;
  AgentStatus& status_;
  Slicer slicer_;
  Governor governor_;
  Nanoseconds next_cut_;
  Nanoseconds last_check_ = 0;
  uint64_t lost_samples_ = 0;
  std::atomic<bool> wants_to_end_ = false;
};

RecordOptions RecordingOf(const AgentOptions& options) {
  std::vector<std::string> events = {std::string(kProfileEvent)};
  if (options.off_cpu) events.emplace_back(waits::kSampledEvent);
  Tracefs tracefs;
  RecordOptions recording{.all_processes = true,
                          .events = ParseEvents(events, {}, tracefs),
                          .frequency = options.frequency,
                          .capture = CaptureChoice::kKernelIfSafe,
                          .takes_save_signal = true,
                          .footprint = kFrugal,
                          .warn = options.log};
  recording.footprint.longest_sleep = std::min(kFrugal.longest_sleep, options.every / 4);
  recording.ingest.symbols_only = !options.debug_info;
  recording.ingest.runtime_frames = options.runtime_frames;
  recording.ingest.command_lines =
      options.command_lines && (!options.store.empty() || options.delivery.sends_command_lines);
  return recording;
}

// Whether a signal asks to stop within this time.
bool RestUnlessStopped(SignalWatch& signals, Nanoseconds time) {
  pollfd watched{signals.descriptor(), POLLIN};
  poll(&watched, 1, static_cast<int>(time / kMillisecond));
  return signals.AsksToStop();
}

}  // namespace

void RunAgent(const AgentOptions& options) {
  if (!ProcShowsOwnNamespace())
    Fail("/proc is that of another PID namespace; with unshare, add --mount-proc");
  SignalWatch signals(SIGUSR2);
  PrepareToRecord();
  AgentStatus status;
  Publisher publisher(options, status);
  std::optional<MetricsServer> metrics;
  if (options.metrics_port != 0) metrics.emplace(options.metrics_port, status);

  RecordOptions recording = RecordingOf(options);
  bool has_started = false;
  for (Nanoseconds rest = kSecond;; ++status.restarts) {
    try {
      const CpuWatch cpus;
      recording.make_keeper = [&](const KeeperContext& context) {
        has_started = true;
        return std::make_unique<AgentKeeper>(options, context, cpus, publisher, status);
      };
      if (RecordForKeeper(recording, signals)) break;
      options.log("a CPU has come or gone, so sampling is set up anew");
      rest = kSecond;
    } catch (const Error& error) {
      if (!has_started) throw;
      options.log(fmt::format("sampling has stopped, and will be set up anew: {}", error.what()));
      if (RestUnlessStopped(signals, rest)) break;
      rest = std::min(2 * rest, 60 * kSecond);
    }
  }
  publisher.Finish();
}

}  // namespace cairn
