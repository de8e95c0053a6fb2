#include "capture/session.h"

#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "capture/bpf_details.h"
#include "capture/copy_capture.h"
#include "capture/events/probe_cost.h"
#include "capture/file_keeper.h"
#include "capture/heap/heap_capture.h"
#include "capture/heap/resident_watch.h"
#include "capture/kernel_capture.h"
#include "capture/kernel_freeze.h"
#include "capture/perf_event.h"
#include "capture/proc_details.h"
#include "capture/program_file.h"
#include "capture/recording_facts.h"
#include "capture/running_tasks.h"
#include "capture/task_watcher.h"
#include "machine/linux/live_processes.h"
#include "profile/facts.h"

namespace cairn {
namespace {

// Waking the replay thread and a worker costs more than a few records do, so those wait this long
// for others.
constexpr Nanoseconds kBatchInterval = 2 * kMillisecond;

IngestOptions Live(IngestOptions options) {
  options.processes = std::make_shared<LiveProcesses>();
  options.boot_id = BootId();
  // With two, one slow binary leaves a worker for the others even on a single CPU.
  options.most_workers = std::max<size_t>(OnlineCpus().size(), 2);
  return options;
}

}  // namespace

Session::Session(const RecordOptions& options, Target target, uint32_t command_pid,
                 ShimSession* shim, OutputFile* output)
    : options_(options),
      ingest_(builder_, Live(options.ingest)),
      context_{ingest_,
               followed_,
               tracefs_,
               options.frequency,
               options.warn,
               [this](Nanoseconds time, const std::string& reason) {
                 keeper_->SaveForProgram(time, reason);
               }},
      tracers_(Trace(options.events, context_)),
      // The shim's threads stand still until their hand-overs are answered.
      batch_interval_(shim != nullptr ? 0 : kBatchInterval),
      shedder_(options.footprint) {
  if (options.heap) {
    auto heap = std::make_unique<HeapCapture>(options, target, shim, context_);
    heap_ = heap.get();
    tracers_.push_back(std::move(heap));
    tracers_.push_back(WatchResidentSizes(ingest_));
  }
  if (!ingest_.on_span_binary && !options.all_processes)
    ingest_.on_span_binary = [this](uint32_t /*pid*/, const BinaryMapping& mapping) {
      AdviseOnSpans(mapping);
    };
  if (auto cost = WatchProbeCost(context_)) tracers_.push_back(std::move(cost));
  if (shim != nullptr) sources_.push_back(heap_->OpenShimSource());
  if (shim == nullptr || !context_.probes.empty())
    task_watcher_ =
        sources_.emplace_back(WatchTasks(target, followed_, ingest_, options.footprint)).get();
  if (!context_.probes.empty()) {
    const std::vector<ReaderKind> likely = options.ingest.runtime_frames
                                               ? LikelyRuntimesOf(options.command)
                                               : std::vector<ReaderKind>();
    holds_command_ = !likely.empty() && likely.front() != kJavaReader;
    if (holds_command_) target.held_pid = command_pid;
    sources_.push_back(OpenCapture(target));
    // Otherwise its first ten milliseconds would go by while the reader is loaded.
    for (const ReaderKind kind : likely) ingest_.interpreters().Prepare(kind);
  }
  if (task_watcher_ != nullptr) sources_.push_back(OpenProcDetails(target));
  NoteCommandAndHost(options, builder_);
  const KeeperContext parts{ingest_, tracers_, context_.probes, output};
  keeper_ = options.make_keeper ? options.make_keeper(parts)
                                : std::make_unique<FileKeeper>(parts, options.segment_limits);
  // The shim alone has no ring that could overflow, and so needs no second thread.
  replay_.emplace(task_watcher_ != nullptr && !options.footprint.waits_for_timer,
                  [this](const RecordBatch& batch) { Replay(batch); });
}

Session::~Session() = default;

void Session::FollowTasks() {
  if (task_watcher_ != nullptr) task_watcher_->Start();
}

std::unique_ptr<RecordSource> Session::OpenCapture(Target target) {
  if (options_.capture != CaptureChoice::kCopy) {
    try {
      if (options_.capture != CaptureChoice::kKernel && RunningKernelMayFreeze()) {
        Fail(
            "this kernel can freeze when BPF reads a stack; Linux 6.1.36, 6.3.10 and 6.4 have the "
            "fix{}",
            options_.capture == CaptureChoice::kAuto ? ", and --capture kernel takes the risk"
                                                     : "");
      }
      auto capture = OpenKernelCapture(target, context_.probes, ingest_, options_.footprint);
      builder_.SetFact(facts::kCapture, "kernel");
      return capture;
    } catch (const Error& error) {
      if (heap_ != nullptr && heap_->has_probes())
        Fail("cannot probe the allocator: {}", error.what());
      if (options_.capture == CaptureChoice::kKernelIfSafe)
        Fail("cannot walk stacks in the kernel: {}", error.what());
      if (options_.capture == CaptureChoice::kKernel) {
        Fail("cannot walk stacks in the kernel: {}. --capture copy works without", error.what());
      }
      options_.warn(fmt::format("using --capture copy: {}", error.what()));
    }
  }
  for (const Probe& probe : context_.probes) {
    if (probe.needs_bpf || probe.hook == Hook::kResume)
      Fail("only the kernel capture can record {}", probe.name);
  }
  builder_.SetFact(facts::kCapture, "copy");
  ingest_.interpreters().SetObstacle(
      "they must be read at the very moment of a sample, which only the kernel capture can do; "
      "record with that, as root");
  if (options_.delay > 0) target.from_exec = false;
  return OpenCopyCapture(target, context_.probes, followed_, ingest_);
}

std::unique_ptr<RecordSource> Session::OpenProcDetails(const Target& target) {
  const bool bpf_describes =
      facts::Text(builder_.profile(), facts::kCapture) == "kernel" && BpfSeesCgroupsAsProcDoes();
  return std::make_unique<ProcDetailsSource>(
      target, followed_, ProcDetailsSource::Options{options_.ingest.command_lines, !bpf_describes},
      [this](const DetailsRecord& details) { ingest_.Add(details); });
}

void Session::AdviseOnSpans(const BinaryMapping& mapping) {
  if (std::exchange(has_advised_on_spans_, true)) return;
  builder_.Warn(
      fmt::format("the spans and tags of {} are left out; they need root, the kernel capture and "
                  "--stackwalk Span",
                  Printable(mapping.module->identity().path)));
}

std::vector<int> Session::Descriptors() const {
  std::vector<int> all;
  for (const auto& source : sources_)
    std::ranges::copy(source->Descriptors(), std::back_inserter(all));
  return all;
}

std::vector<int> Session::PatientDescriptors() const {
  std::vector<int> all;
  for (const auto& source : sources_)
    std::ranges::copy(source->PatientDescriptors(), std::back_inserter(all));
  return all;
}

void Session::StartEvents(bool tasks_are_running) {
  replay_->AwaitIdle();
  start_ = Now();
  ingest_.SetStart(*start_);
  NoteStartDate(*start_, builder_);
  for (const auto& source : sources_) {
    if (source.get() != task_watcher_) source->Start();
  }
  for (const auto& tracer : tracers_) tracer->Start();
  if (!tasks_are_running) return;
  replay_->Post([this] {
    for (const auto& tracer : tracers_) tracer->JoinRunningTasks();
  });
}

Nanoseconds Session::Pump(Nanoseconds now) {
  for (const auto& source : sources_) source->Drain(queue_);
  // Generated code is read only when its stack is walked, and may be rewritten meanwhile.
  const bool can_wait = !queue_.IsPressing() && ingest_.last_in_generated_code() + kSecond < now;
  is_busy_ = can_wait && (now < next_batch_ || (is_busy_ && queue_.has_waking()));
  if (is_busy_ && now < next_batch_) return next_batch_;
  next_batch_ = std::min(now, kEndOfTime - batch_interval_) + batch_interval_;
  RecordBatch batch = queue_.TakeUpTo(now);
  const bool has_more = batch.is_cut_short();
  replay_->Post(std::move(batch));
  if (has_more) return 0;
  // The copy capture's rings fill slowly, and code is trusted only after several readings.
  if (ingest_.last_unsure_of_code() + kSecond / 10 > now) return now + kMillisecond;
  return is_busy_ ? next_batch_ : kEndOfTime;
}

std::vector<TaskId> Session::ListRecordedTasks() const {
  if (followed_.all_processes) return AllProcesses().tasks;
  std::vector<uint32_t> pids;
  std::vector<TaskId> known;
  for (const auto& [tid, pid] : followed_.pid_by_tid) {
    pids.push_back(pid);
    known.push_back({pid, tid});
  }
  return ProcShowsOwnNamespace() ? ProcessesWithDescendants(pids).tasks : known;
}

bool Session::AddNewCpus() {
  // No record is passed on before the next batch, so there is no hurry.
  if (task_watcher_ == nullptr || (is_busy_ && Now() < next_batch_)) return false;
  const std::optional<CpuWatch::Arrivals> arrivals = cpus_.TakeArrivals();
  if (!arrivals) return false;
  // Changes of mappings on those CPUs go unseen until their events are open.
  replay_->AwaitIdle();
  ingest_.Add(GapRecord{arrivals->since, Now()});
  CatchUp();
  for (const int cpu : arrivals->cpus) {
    try {
      for (const auto& source : sources_) source->AddCpu(cpu, ListRecordedTasks());
      if (!start_) continue;
      builder_.Warn(
          fmt::format("CPU {} came online while recording; its events between {:.3f} and {:.3f} s "
                      "may be missing",
                      cpu, InUnits(ingest_.SinceStart(arrivals->since), kSecond),
                      InUnits(ingest_.SinceStart(Now()), kSecond)));
    } catch (const Error& error) {
      builder_.Warn(fmt::format("CPU {} came online, and is not recorded: {}", cpu, error.what()));
    }
  }
  ingest_.Add(GapRecord{arrivals->since, Now()});
  if (start_) ingest_.AddLoss(losses::kLateCpus, arrivals->cpus.size());
  return true;
}

void Session::CatchUp() {
  const Nanoseconds now = Now();
  for (next_batch_ = 0; Pump(now) == 0;) next_batch_ = 0;
  replay_->AwaitIdle();
}

void Session::NoteCommandStopped() {
  CatchUp();
  for (const auto& source : sources_) source->NoteCommandStopped();
}

void Session::Replay(const RecordBatch& batch) {
  const Nanoseconds time = std::min(batch.time(), end_);
  for (const auto& tracer : tracers_) tracer->Update();
  for (const auto& source : sources_) source->BeginBatch();
  batch.Deliver(options_.footprint.waits_for_timer ? &deferred_ : nullptr);
  for (const auto& source : sources_) source->EndBatch(time);
  for (const auto& tracer : tracers_) {
    if (end_ == kEndOfTime) tracer->Poll();
  }
  ingest_.Advance(time);
  const Nanoseconds duration = start_ ? ingest_.SinceStart(time) : 0;
  builder_.SetFact(facts::kDuration, std::to_string(duration));
  keeper_->Advance(duration);
}

void Session::Flush() {
  replay_->Post([this] {
    keeper_->Flush();
    shedder_.ShedIfDue(ingest_.binaries());
    if (options_.on_progress && start_) options_.on_progress(keeper_->Totals());
  });
}

void Session::Tell(std::function<void(Keeper&)> call) {
  replay_->Post([this, call = std::move(call)] { call(*keeper_); });
}

RecordTotals Session::Finish(std::optional<Nanoseconds> command_cpu) {
  // The task watcher stops after the sources that rely on its records.
  for (const auto& source : sources_ | std::views::reverse) source->Stop();
  const Nanoseconds end = Now();
  replay_->AwaitIdle();
  end_ = end;
  while (Pump(kEndOfTime) != kEndOfTime) continue;
  replay_->AwaitIdle();
  if (start_) {
    if (const auto late = cpus_.TakeArrivals(/*thorough=*/true); late && task_watcher_ != nullptr)
      ingest_.AddLoss(losses::kLateCpus, late->cpus.size());
    for (const auto& source : sources_) source->Finish(end);
    for (const auto& tracer : tracers_) tracer->Finish(end);
  }
  if (command_cpu && !builder_.profile().facts.contains(facts::kPaused))
    builder_.SetFact(facts::kCommandCpu, std::to_string(*command_cpu));
  ingest_.AwaitStacks();
  // Naming takes time and memory of its own, so the probes and the rings go first.
  sources_.clear();
  queue_ = {};
  keeper_->Finish(start_ ? ingest_.SinceStart(end) : 0);
  for (const std::string& warning : builder_.profile().warnings) options_.warn(warning);
  if (ingest_.binaries().kernel().is_hidden())
    options_.warn(fmt::format("kernel frames have no names: {}", KernelBinary::kHiddenAdvice));
  return keeper_->Totals();
}

}  // namespace cairn
