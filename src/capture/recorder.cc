#include "capture/recorder.h"

#include <absl/strings/str_join.h>
#include <poll.h>
#include <sys/resource.h>

#include <csignal>

#include "capture/command.h"
#include "capture/copy_capture.h"
#include "capture/kernel_capture.h"
#include "capture/output_file.h"
#include "capture/stop_signals.h"
#include "capture/task_watcher.h"
#include "ingest/naming.h"
#include "profile/facts.h"
#include "profile/writer.h"
#include "symbols/kernel_namer.h"

namespace cairn {
namespace {

constexpr Nanoseconds kFlushInterval = 500 * kMillisecond;
constexpr int kLongestSleepMs = 50;

IngestOptions Live(IngestOptions options) {
  options.live = true;
  options.boot_id = BootId();
  return options;
}

Probe CpuSamples(uint32_t frequency, Ingest& ingest) {
  Probe probe{.name = std::string(kProfileEvent),
              .attributes = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK}};
  probe.attributes.freq = 1;
  probe.attributes.sample_freq = frequency;
  probe.kind =
      ingest.builder().AddKind({probe.name, {{std::string(kPeriodField), FieldType::kDuration}}});
  probe.handle = [&ingest, kind = probe.kind](const RawEvent& event) {
    ingest.AddEvent(kind, event.stack, event.cpu, {{static_cast<int64_t>(event.period)}});
  };
  return probe;
}

// The recorder must keep up with what it records, and holds descriptors for each CPU.
void RaiseOwnLimits() {
  setpriority(PRIO_PROCESS, 0, PRIO_MIN);
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

class Session {
 public:
  Session(const RecordOptions& options, Command& command, StopSignals& signals, OutputFile& output)
      : options_(options),
        command_(command),
        signals_(signals),
        output_(output),
        ingest_(builder_, Live(options.ingest)),
        writer_([&output](Bytes bytes) { output.Write(bytes); }) {
    const Target target{{command.pid()}, true};
    probes_.push_back(CpuSamples(options.frequency, ingest_));
    sources_.push_back(WatchTasks(target, ingest_));
    sources_.push_back(OpenCapture(target));
    builder_.SetFact(facts::kCommand, absl::StrJoin(options.command, " "));
    writer_.Drain(builder_);
  }

  void Start() {
    start_ = Now();
    ingest_.SetStart(start_);
    for (const auto& source : sources_) source->Start();
    command_.Release();
  }

  // Returns the signal that ended the recording, if one did.
  std::optional<StopSignals::Request> Run() {
    output_.Claim();
    std::vector<pollfd> watched = {{signals_.descriptor(), POLLIN}};
    for (const auto& source : sources_) {
      for (const int descriptor : source->Descriptors()) watched.push_back({descriptor, POLLIN});
    }
    const Nanoseconds deadline = options_.duration ? start_ + *options_.duration : kEndOfTime;
    for (Nanoseconds flushed = start_;;) {
      const Nanoseconds left = deadline - std::min(deadline, Now());
      poll(watched.data(), watched.size(),
           static_cast<int>(std::min<Nanoseconds>(kLongestSleepMs, left / kMillisecond + 1)));
      if (watched[0].revents != 0) {
        if (const auto request = signals_.Poll(); request || command_.Poll()) return request;
      }
      for (pollfd& entry : watched) {
        if ((entry.revents & POLLHUP) != 0) entry.fd = -1;
      }
      const Nanoseconds now = Now();
      if (now >= deadline) return std::nullopt;
      Pump(now);
      if (now - flushed >= kFlushInterval) Flush(flushed = now);
    }
  }

  RecordTotals Finish() {
    for (const auto& source : sources_) source->Stop();
    const Nanoseconds end = Now();
    while (Pump(kEndOfTime)) continue;
    if (const auto exit = command_.Poll()) {
      builder_.SetFact(facts::kCommandCpu, std::to_string(exit->cpu));
    }
    Flush(end);
    NameFrames(builder_, ingest_.modules());
    writer_.Finish(builder_);
    totals_.file_bytes = output_.size();
    return totals_;
  }

 private:
  std::unique_ptr<RecordSource> OpenCapture(const Target& target) {
    if (options_.capture != CaptureChoice::kCopy) {
      try {
        auto capture = OpenKernelCapture(target, probes_, ingest_);
        builder_.SetFact(facts::kCapture, "kernel");
        return capture;
      } catch (const Error& error) {
        if (options_.capture == CaptureChoice::kKernel) {
          Fail("cannot walk stacks in the kernel: {}. --capture copy works without", error.what());
        }
        options_.warn(fmt::format("using --capture copy: {}", error.what()));
      }
    }
    builder_.SetFact(facts::kCapture, "copy");
    return OpenCopyCapture(target, probes_, ingest_);
  }

  // Returns whether records were left in the rings.
  bool Pump(Nanoseconds now) {
    for (const auto& source : sources_) source->Drain(queue_);
    const bool full = queue_.IsFull();
    queue_.DeliverUpTo(now);
    return full;
  }

  void Flush(Nanoseconds now) {
    const Profile& profile = builder_.profile();
    for (const EventTable& table : profile.events) totals_.events += table.size();
    for (const Loss& loss : profile.losses) totals_.lost += loss.count;
    totals_.stacks = ingest_.stack_counts().walked;
    totals_.broken = ingest_.stack_counts().broken;
    builder_.SetFact(facts::kDuration, std::to_string(now - start_));
    writer_.Drain(builder_);
  }

  const RecordOptions& options_;
  Command& command_;
  StopSignals& signals_;
  OutputFile& output_;
  ProfileBuilder builder_;
  Ingest ingest_;
  ProfileWriter writer_;
  std::vector<Probe> probes_;
  std::vector<std::unique_ptr<RecordSource>> sources_;
  RecordQueue queue_;
  Nanoseconds start_ = 0;
  RecordTotals totals_;
};

// The command is never ended by Cairn itself; a signal meant for both is passed on.
int AwaitCommand(Command& command, StopSignals& signals,
                 std::optional<StopSignals::Request> request) {
  constexpr int kStopped = 128;
  constexpr int kGraceMs = 2000;
  for (pollfd watched{signals.descriptor(), POLLIN};;) {
    if (const auto exit = command.Poll()) return exit->status;
    if (request && !request->from_terminal) kill(command.pid(), request->signal);
    if (poll(&watched, 1, request ? kGraceMs : -1) == 0 && request)
      return kStopped + request->signal;
    if (request) request->from_terminal = true;
    if (const auto another = signals.Poll()) request = another;
  }
}

}  // namespace

int Record(const RecordOptions& options,
           const std::function<void(const RecordTotals&)>& on_written) {
  OutputFile output(options.output);
  Command command(options.command);
  StopSignals signals;
  RaiseOwnLimits();
  std::optional<StopSignals::Request> request;
  auto session = std::make_unique<Session>(options, command, signals, output);
  session->Start();
  try {
    request = session->Run();
    on_written(session->Finish());
  } catch (const Error& error) {
    session.reset();
    if (!command.Poll()) options.warn("the recording stopped early; the command runs on");
    AwaitCommand(command, signals, request);
    throw;
  }
  session.reset();
  return AwaitCommand(command, signals, request);
}

}  // namespace cairn
