#include "capture/session.h"

#include <ranges>
#include <set>

#include "base/error.h"
#include "capture/bpf_details.h"
#include "capture/copy_capture.h"
#include "capture/heap/heap_capture.h"
#include "capture/kernel_capture.h"
#include "capture/proc_details.h"
#include "capture/recording_facts.h"
#include "capture/resident_memory.h"
#include "capture/task_watcher.h"
#include "ingest/naming.h"
#include "profile/facts.h"

namespace cairn {
namespace {

IngestOptions Live(IngestOptions options) {
  options.live = true;
  options.boot_id = BootId();
  return options;
}

// Other names can be added later, but these need another run.
std::set<std::string> AdviceOnGeneratedCode(const Profile& profile) {
  std::set<std::string> advice;
  for (const Module& module : profile.modules) {
    if (module.identity.kind == ModuleKind::kGenerated) advice.insert(module.naming_advice);
  }
  advice.erase("");
  return advice;
}

}  // namespace

Session::Session(const RecordOptions& options, const Target& target, ShimSession* shim,
                 OutputFile& output)
    : options_(options),
      output_(output),
      ingest_(builder_, Live(options.ingest)),
      writer_([&output](Bytes bytes) { output.Write(bytes); }),
      context_{ingest_, followed_, tracefs_, options.frequency, options.warn},
      tracers_(Trace(options.events, context_)) {
  if (options.heap) heap_ = std::make_unique<HeapCapture>(options, target, shim, context_, queue_);
  if (!heap_ || !context_.probes.empty())
    sources_.push_back(WatchTasks(target, followed_, ingest_));
  if (!context_.probes.empty()) sources_.push_back(OpenCapture(target));
  if (!sources_.empty()) sources_.push_back(OpenProcDetails(target));
  NoteCommandAndHost(options, builder_);
  writer_.Write(builder_.TakePart());
}

Session::~Session() = default;

void Session::FollowTasks() {
  if (!sources_.empty()) sources_.front()->Start();
}

std::unique_ptr<RecordSource> Session::OpenCapture(Target target) {
  if (options_.capture != CaptureChoice::kCopy) {
    try {
      auto capture = OpenKernelCapture(target, context_.probes, ingest_);
      builder_.SetFact(facts::kCapture, "kernel");
      return capture;
    } catch (const Error& error) {
      if (heap_ && heap_->has_probes()) Fail("cannot probe the allocator: {}", error.what());
      if (options_.capture == CaptureChoice::kKernel) {
        Fail("cannot walk stacks in the kernel: {}. --capture copy works without", error.what());
      }
      options_.warn(fmt::format("using --capture copy: {}", error.what()));
    }
  }
  builder_.SetFact(facts::kCapture, "copy");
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

std::vector<int> Session::Descriptors() const {
  std::vector<int> all = heap_ ? heap_->Descriptors() : std::vector<int>();
  for (const auto& source : sources_)
    std::ranges::copy(source->Descriptors(), std::back_inserter(all));
  return all;
}

void Session::StartEvents(bool tasks_are_running) {
  start_ = Now();
  ingest_.SetStart(*start_);
  NoteStartDate(*start_, builder_);
  for (const auto& source : sources_ | std::views::drop(1)) source->Start();
  if (heap_) heap_->Start();
  if (!tasks_are_running) return;
  for (const auto& tracer : tracers_) tracer->JoinRunningTasks();
}

bool Session::Pump(Nanoseconds now) {
  if (heap_ && heap_->TakeNeedToFlush()) Flush(Now());
  if (heap_) heap_->Drain();
  for (const auto& source : sources_) source->Drain(queue_);
  const bool full = queue_.IsFull();
  return queue_.DeliverUpTo(now) || full;
}

const RecordTotals& Session::Flush(Nanoseconds now) {
  constexpr Nanoseconds kShedEvery = kSecond / 2;
  const StackCounts counts = heap_ ? heap_->stack_counts() : ingest_.stack_counts();
  totals_.stacks = counts.walked;
  totals_.broken = counts.broken;
  const Nanoseconds before = std::exchange(totals_.duration, now - start_.value_or(now));
  builder_.SetFact(facts::kDuration, std::to_string(totals_.duration));
  SegmentPart part = builder_.TakePart();
  for (const EventBlock& events : part.events) totals_.events += events.size();
  for (const Loss& loss : part.losses) totals_.lost += loss.count;
  writer_.Write(std::move(part));
  if (totals_.duration / kShedEvery != before / kShedEvery) ShedResidentMemory(ingest_);
  totals_.file_bytes = output_.size();
  return totals_;
}

RecordTotals Session::Finish() {
  for (const auto& source : sources_) source->Stop();
  if (heap_) heap_->Stop();
  const Nanoseconds end = Now();
  while (Pump(kEndOfTime)) continue;
  if (start_) {
    for (const auto& tracer : tracers_) tracer->Finish(end);
    if (heap_) heap_->Finish();
  }
  Flush(end);
  // Naming takes time and memory of its own, so the probes and the rings go first.
  sources_.clear();
  queue_ = {};
  NameFrames(builder_, ingest_.modules());
  for (const std::string& advice : AdviceOnGeneratedCode(builder_.profile())) options_.warn(advice);
  for (const std::string& warning : builder_.profile().warnings) options_.warn(warning);
  writer_.Write(builder_.TakePart());
  writer_.Finish();
  totals_.file_bytes = output_.size();
  return totals_;
}

}  // namespace cairn
