#include "capture/copy_capture.h"

#include <absl/cleanup/cleanup.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>

#include "capture/perf_source.h"
#include "ingest/perf_records.h"

namespace cairn {
namespace {

// The most that fits in a perf record.
constexpr uint32_t kStackCopyBytes = 65528;
constexpr size_t kAllSampleRingsBytes = 128 << 20;
constexpr size_t kAllQueuedSampleBytes = 32 << 20;
constexpr size_t kLeastSampleRingBytes = 128 << 10;

uint64_t RegisterMask() {
  uint64_t mask = 0;
  const std::span<const Register> order = HostArchitecture().perf_registers;
  for (size_t bit = 0; bit < order.size(); ++bit) {
    if (order[bit] != kNoRegister) mask |= uint64_t{1} << bit;
  }
  return mask;
}

perf_event_attr AttributesOf(const Probe& probe, bool plain_frame_pointers) {
  perf_event_attr attributes = probe.Attributes();
  attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                           PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
  attributes.sample_id_all = attributes.exclude_hv = attributes.watermark = 1;
  attributes.wakeup_watermark = 4 * kLeastSampleRingBytes;
  if (probe.IsTracepoint()) attributes.sample_type |= PERF_SAMPLE_RAW;
  if (probe.kernel_stack) attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
  attributes.exclude_callchain_user = probe.user_stack && plain_frame_pointers ? 0 : 1;
  if (!probe.user_stack) return attributes;
  attributes.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
  attributes.sample_regs_user = RegisterMask();
  attributes.exclude_callchain_kernel = probe.kernel_stack ? 0 : 1;
  if (!plain_frame_pointers) {
    attributes.sample_type |= PERF_SAMPLE_STACK_USER;
    attributes.sample_stack_user = kStackCopyBytes;
  }
  return attributes;
}

std::vector<Probe> WithoutHooks(std::span<const Probe> probes) {
  std::vector<Probe> plain;
  for (const Probe& probe : probes) {
    if (probe.hook == Hook::kPerfEvent) plain.push_back(probe);
    if (probe.without_bpf) std::ranges::move(probe.without_bpf(), std::back_inserter(plain));
  }
  return plain;
}

bool IsSwitch(uint32_t type) {
  return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
}

class CopyCapture : public PerfSource {
 public:
  CopyCapture(const Target& target, std::span<const Probe> probes, FollowedTasks& followed,
              Ingest& ingest)
      : PerfSource(target), probes_(WithoutHooks(probes)), followed_(followed), ingest_(ingest) {
    for (const Probe& probe : probes_) OpenProbe(probe);
    ingest.LookForUnseenChanges();
    MapRings(std::max(std::bit_floor(kAllSampleRingsBytes / OnlineCpus().size()), size_t{4} << 20),
             kLeastSampleRingBytes);
    followed.on_rejoin.emplace_back([this](std::span<const TaskId> tasks) {
      const std::lock_guard lock(streams_mutex_);
      AddStreams(Rejoin(tasks));
    });
  }

  void AddCpu(int cpu, std::span<const TaskId> tasks) override {
    CountLosses(Now());  // The CPU's old events are about to be closed.
    Copies copies;
    const absl::Cleanup add = [&] { AddStreams(copies); };
    OpenOnCpu(cpu, tasks, copies);
  }

  void Finish(Nanoseconds end) override { CountLosses(end); }

  void EndBatch(Nanoseconds /*time*/) override {
    ingest_.AddLoss(losses::kThrottles, throttles_.exchange(0));
  }

  void Drain(RecordQueue& queue) override {
    const std::lock_guard lock(streams_mutex_);
    for (PerfRing& ring : rings_) {
      queue.DrainRing(ring, kAllQueuedSampleBytes / rings_.size(), [&](Bytes record) {
        if (IsThrottle(record)) ++throttles_;
        if (const Stream* stream = StreamOf(record)) Queue(record, *stream, queue);
      });
    }
  }

  void Deliver(Bytes record) override {
    const Stream& stream = *StreamOf(record);
    if (const std::optional<PerfLoss> loss = ReadPerfLoss(record)) {
      const Nanoseconds time = stream.reader.TimeOf(record);
      if (!CountLosses(time)) stream.probe->CountLoss(ingest_, time, loss->count);
      return;
    }
    if (IsSwitch(HeaderOf(record).type)) {
      const TaskId task = stream.reader.TaskOf(record);
      if (IsWanted(task, stream)) stream.probe->handle({{stream.reader.TimeOf(record), task}});
      return;
    }
    stream.reader.ReadSample(record, sample_);
    if (!IsWanted(sample_.task, stream)) return;
    std::optional<StackCopy> copy;
    RawEvent event{StackRecordOf(sample_, HostArchitecture(), copy), sample_.cpu, sample_.period,
                   sample_.address, sample_.raw};
    if (!stream.probe->user_stack) event.stack.user = StackEnd::kNotWalked;
    if (!stream.probe->kernel_stack) event.stack.kernel = {};
    stream.probe->handle(event);
  }

 private:
  struct Stream {
    const Probe* probe;
    PerfRecordReader reader;
    bool everywhere = false;
    uint64_t lost = 0;
  };

  static perf_event_header HeaderOf(Bytes record) {
    return ByteReader(record, "a perf record").Read<perf_event_header>();
  }

  void AddStreams(const Copies& copies) {
    for (const auto& [id, like] : copies)
      streams_.emplace(id, Stream(streams_.at(like))).first->second.lost = 0;
  }

  void OpenProbe(const Probe& probe) {
    perf_event_attr attributes =
        AttributesOf(probe, ingest_.options().sources.IsPlainFramePointers());
    // A child cannot inherit a uprobe: the kernel would look for the path in the wrong process.
    const bool everywhere =
        target().all_processes || probe.any_task || !probe.uprobe_binary.empty();
    attributes.exclude_idle = probe.CanExcludeIdle() ? 1 : 0;
    std::vector<uint64_t> ids = Open(attributes, everywhere, probe.filter, probe.any_task);
    if (ids.empty() && errno == EACCES && !probe.IsTracepoint()) {
      attributes.exclude_kernel = attributes.exclude_callchain_kernel = 1;
      ids = Open(attributes, everywhere);
    }
    if (ids.empty()) FailToOpenPerfEvent(probe.name, attributes, everywhere);
    for (const uint64_t id : ids) {
      streams_.emplace(id, Stream{&probe, {attributes, HostArchitecture()}, everywhere});
    }
  }

  bool IsWanted(TaskId task, const Stream& stream) const {
    if (!stream.everywhere || stream.probe->any_task) return true;
    return target().all_processes ? task.pid != 0 && task.pid != recorder_
                                  : followed_.Has(task.tid);
  }

  // Samples and losses start with their event's ID, and switches end with it.
  const Stream* StreamOf(Bytes record) const {
    ByteReader in(record, "a perf record");
    const auto header = in.Read<perf_event_header>();
    if (IsSwitch(header.type) && (header.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0) {
      in.Seek(record.size() - sizeof(uint64_t));
    } else if (header.type != PERF_RECORD_SAMPLE && header.type != PERF_RECORD_LOST) {
      return nullptr;
    }
    const auto found = streams_.find(in.Read<uint64_t>());
    return found != streams_.end() ? &found->second : nullptr;
  }

  // A loss record counts for the whole ring, so each event is asked. False if they cannot say.
  bool CountLosses(Nanoseconds time) {
    const auto losses = ReadLosses();
    for (const auto& [id, ring, lost] : losses) {
      Stream& stream = streams_.at(id);
      const uint64_t before = std::exchange(stream.lost, lost);
      if (lost > before) stream.probe->CountLoss(ingest_, time, lost - before);
    }
    return !losses.empty();
  }

  void Queue(Bytes record, const Stream& stream, RecordQueue& queue) {
    if (HeaderOf(record).type != PERF_RECORD_SAMPLE) {
      queue.Push(*this, stream.reader.TimeOf(record), {record});
      return;
    }
    stream.reader.ReadSample(record, drained_);
    if (drained_.stack.empty()) {
      queue.Push(*this, drained_.time, {record});
      return;
    }
    // Most of the room for the stack is unused, and is left behind.
    const uint64_t used = drained_.stack.size();
    const Bytes size(reinterpret_cast<const uint8_t*>(&used), sizeof used);
    const Bytes head = record.first(drained_.stack.data() - record.data() - sizeof used);
    queue.Push(*this, drained_.time, {head, size, drained_.stack, size});
  }

  std::vector<Probe> probes_;
  FollowedTasks& followed_;
  Ingest& ingest_;
  uint32_t recorder_ = getpid();
  // The replay thread holds it to add streams, and the draining thread to read them.
  std::mutex streams_mutex_;
  absl::flat_hash_map<uint64_t, Stream> streams_;
  std::atomic<uint64_t> throttles_ = 0;
  PerfSample drained_;
  PerfSample sample_;  // For the replay thread.
};

}  // namespace

std::unique_ptr<RecordSource> OpenCopyCapture(const Target& target, std::span<const Probe> probes,
                                              FollowedTasks& followed, Ingest& ingest) {
  return std::make_unique<CopyCapture>(target, probes, followed, ingest);
}

}  // namespace cairn
