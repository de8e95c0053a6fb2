#include "agent/slicer.h"

#include <fmt/core.h>

#include "profile/writer.h"

namespace cairn {
namespace {

// The tables stay in memory until they reach these.
constexpr SegmentLimits kSessionLimits = {.stacks = 100'000, .frames = 30'000, .strings = 30'000};
constexpr size_t kMostNewThreads = 4096;

StackEnd EndOfStack(const Profile& profile, StackId stack) {
  while (stack >= kFirstStack) stack = profile.stacks[stack].caller;
  return static_cast<StackEnd>(stack);
}

}  // namespace

Slicer::Slicer(Ingest& ingest, Nanoseconds period)
    : ingest_(ingest),
      period_(period),
      series_(fmt::format("{:016x}", NewRecordingId())),
      gauge_(ingest, kSessionLimits) {
  ingest.OnNewSegment([this](ProfileCopier& copier) {
    for (EventBlock& events : cut_.value().events)
      events.stacks.Change([&](StackId stack) { return copier.StackOf(stack); });
  });
}

bool Slicer::TryCut(Nanoseconds time) {
  if (cut_ || !gauge_.TryComplete(Ingest::Naming::kFinal)) return false;
  CutAt(time);
  if (!most_threads_) most_threads_ = threads_.size() + kMostNewThreads;
  if (gauge_.IsFull() || threads_.size() > most_threads_) {
    gauge_.StartSegment();
    processes_ = {};
    threads_ = {};
    most_threads_.reset();
  }
  return true;
}

void Slicer::CopyFacts(Nanoseconds time, ProfileBuilder& to) {
  const Profile& session = ingest_.builder().profile();
  for (const auto& [key, value] : session.facts) to.SetFact(key, value);
  facts::Sums sums = facts::SumsOf(session);
  for (const auto& [key, sum] : facts::Since(sums_, sums)) to.SetFact(key, std::to_string(sum));
  sums_ = std::move(sums);

  // The two clocks cannot be read at once, so a small change is no step, and slices then join up.
  const auto offset = static_cast<int64_t>(Now(CLOCK_REALTIME) - Now());
  const double step = static_cast<double>(offset - clock_offset_.value_or(offset)) / kSecond;
  constexpr double kLeastStep = 0.05;
  if (!clock_offset_ || std::abs(step) >= kLeastStep) {
    clock_offset_ = offset;
    clock_step_ += step;
  }
  const int64_t started = static_cast<int64_t>(ingest_.start() + from_) + *clock_offset_;
  to.SetFact(facts::kStarted, std::to_string(std::max<int64_t>(started, 0)));
  to.SetFact(facts::kDuration, std::to_string(time - from_));
  to.SetFact(facts::kSeries, series_);
}

void Slicer::CutAt(Nanoseconds time) {
  time = std::max(time, from_ + 1);
  SegmentPart part = ingest_.builder().TakePart();
  MoveById(part.processes, processes_);
  MoveById(part.threads, threads_);
  Cut& cut = cut_.emplace();
  ProfileBuilder& to = cut.slice.builder;
  // A record can be a few microseconds late.
  const auto since_start = [&](Nanoseconds at) { return std::clamp(at, from_, time - 1) - from_; };
  Renumbering processes(processes_.size());
  Renumbering threads(threads_.size());
  const auto add_thread = [&](Thread thread) {
    const Process& process = processes_[thread.process];
    thread.process = processes.Of(thread.process, [&] {
      if (!process.container.empty()) cut.slice.containers.push_back(process.container);
      return to.AddProcess(process);
    });
    return to.AddThread(std::move(thread));
  };
  for (const EventBlock& events : part.events) {
    EventBlock& copy = cut.events.emplace_back();
    copy.values.resize(1);
    for (size_t row = 0; row < events.size(); ++row) {
      const ThreadId old = events.threads[row];
      copy.Add({since_start(events.times[row]),
                threads.Of(old, [&] { return add_thread(threads_[old]); }),
                events.stacks[row],
                events.cpus[row],
                {{events.values[0][row]}}});
    }
  }
  for (const Loss& loss : part.losses) {
    to.AddLoss({loss.kind, since_start(loss.time), loss.count});
    cut.slice.lost_samples += loss.count;
  }
  CopyFacts(time, to);
  from_ = time;
}

// Both of the agent's kinds have one field: the time that a sample stands for.
Slice Slicer::Complete() {
  Cut cut = *std::exchange(cut_, std::nullopt);
  Slice& slice = cut.slice;
  const Profile& session = ingest_.builder().profile();
  ProfileCopier copier(session, slice.builder);
  for (KindId id = 0; id < cut.events.size(); ++id) {
    EventKind kind = session.events[id].kind;
    const bool is_cpu = kind.name == kProfileEvent;
    if (is_cpu) kind.fields.push_back({std::string(kCountField)});
    slice.builder.AddKind(kind);
    const EventBlock& events = cut.events[id];
    for (size_t row = 0; row < events.size(); ++row) {
      const int64_t time = events.values[0][row];
      const int64_t count = is_cpu ? std::max<int64_t>((time + period_ / 2) / period_, 1) : 1;
      const StackId stack = events.stacks[row];
      const std::array values = {time, count};
      slice.builder.AddEvent(id, {events.times[row], events.threads[row], copier.StackOf(stack),
                                  events.cpus[row], std::span(values).first(kind.fields.size())});
      (is_cpu ? slice.cpu_samples : slice.off_cpu_samples) += count;
      const StackEnd end = EndOfStack(session, stack);
      slice.stacks += CountsAsStack(stack, end) ? 1 : 0;
      slice.broken_stacks += IsBroken(end) ? 1 : 0;
    }
  }
  return std::move(slice);
}

std::optional<Slice> Slicer::TakeNamed() {
  return cut_ && !ingest_.IsNaming() ? std::optional(Complete()) : std::nullopt;
}

std::vector<Slice> Slicer::Finish(Nanoseconds end) {
  ingest_.Finish();
  std::vector<Slice> left;
  if (cut_) left.push_back(Complete());
  CutAt(end);
  left.push_back(Complete());
  return left;
}

}  // namespace cairn
