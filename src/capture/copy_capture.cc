#include "capture/copy_capture.h"

#include <algorithm>
#include <bit>

#include "capture/perf_source.h"
#include "ingest/perf_records.h"

namespace cairn {
namespace {

// The most that fits in a perf record.
constexpr uint32_t kStackCopyBytes = 65528;
constexpr size_t kAllRingsBytes = 128 << 20;
constexpr size_t kLeastRingBytes = 128 << 10;

uint64_t RegisterMask() {
  uint64_t mask = 0;
  const std::span<const Register> order = HostArchitecture().perf_registers;
  for (size_t bit = 0; bit < order.size(); ++bit) {
    if (order[bit] != kNoRegister) mask |= uint64_t{1} << bit;
  }
  return mask;
}

perf_event_attr AttributesOf(const Probe& probe, bool plain_frame_pointers) {
  perf_event_attr attributes = probe.attributes;
  attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                           PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
  attributes.sample_id_all = attributes.exclude_hv = attributes.watermark = 1;
  attributes.wakeup_watermark = 4 * kLeastRingBytes;
  if (!probe.user_stack) return attributes;
  attributes.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
  attributes.sample_regs_user = RegisterMask();
  attributes.exclude_callchain_kernel = probe.kernel_stack ? 0 : 1;
  if (!plain_frame_pointers) {
    attributes.exclude_callchain_user = 1;
    attributes.sample_type |= PERF_SAMPLE_STACK_USER;
    attributes.sample_stack_user = kStackCopyBytes;
  }
  return attributes;
}

class CopyCapture : public PerfSource {
 public:
  CopyCapture(const Target& target, std::span<const Probe> probes, Ingest& ingest)
      : PerfSource(target), ingest_(ingest) {
    const bool plain = ingest.modules().options().sources.IsPlainFramePointers();
    for (const Probe& probe : probes) {
      perf_event_attr attributes = AttributesOf(probe, plain);
      std::vector<uint64_t> ids = Open(attributes);
      if (ids.empty() && errno == EACCES && attributes.type != PERF_TYPE_TRACEPOINT) {
        attributes.exclude_kernel = attributes.exclude_callchain_kernel = 1;
        ids = Open(attributes);
      }
      if (ids.empty()) FailToOpenPerfEvent(probe.name, attributes);
      for (const uint64_t id : ids) {
        streams_.emplace(id, Stream{&probe, PerfRecordReader(attributes, HostArchitecture())});
      }
    }
    MapRings(std::max(std::bit_floor(kAllRingsBytes / OnlineCpus().size()), size_t{4} << 20),
             kLeastRingBytes);
  }

  void Drain(RecordQueue& queue) override {
    for (PerfRing& ring : rings_) {
      ring.Drain([&](Bytes record) {
        if (const Stream* stream = StreamOf(record)) Queue(record, *stream, queue);
        return !queue.IsFull();
      });
    }
  }

  void Deliver(Bytes record) override {
    const Stream& stream = *StreamOf(record);
    stream.reader.ReadSample(record, sample_);
    std::optional<StackCopy> copy;
    RawEvent event{StackRecordOf(sample_, HostArchitecture(), copy), sample_.cpu, sample_.period,
                   sample_.address, sample_.raw};
    if (!stream.probe->user_stack) event.stack.user = StackEnd::kNotWalked;
    stream.probe->handle(event);
  }

 private:
  struct Stream {
    const Probe* probe;
    PerfRecordReader reader;
  };

  // Samples and losses both start with their event's ID.
  const Stream* StreamOf(Bytes record) const {
    ByteReader in(record, "a perf record");
    const uint32_t type = in.Read<perf_event_header>().type;
    if (type != PERF_RECORD_SAMPLE && type != PERF_RECORD_LOST) return nullptr;
    const auto found = streams_.find(in.Read<uint64_t>());
    return found != streams_.end() ? &found->second : nullptr;
  }

  void Queue(Bytes record, const Stream& stream, RecordQueue& queue) {
    if (const std::optional<PerfLoss> loss = ReadPerfLoss(record)) {
      ingest_.AddLoss(stream.probe->kind, stream.reader.TimeOf(record), loss->count);
      return;
    }
    stream.reader.ReadSample(record, sample_);
    if (sample_.stack.empty()) {
      queue.Push(*this, sample_.time, {record});
      return;
    }
    // Most of the room for the stack is unused, and is left behind.
    const uint64_t used = sample_.stack.size();
    const Bytes size(reinterpret_cast<const uint8_t*>(&used), sizeof used);
    const Bytes head = record.first(sample_.stack.data() - record.data() - sizeof used);
    queue.Push(*this, sample_.time, {head, size, sample_.stack, size});
  }

  Ingest& ingest_;
  absl::flat_hash_map<uint64_t, Stream> streams_;
  PerfSample sample_;
};

}  // namespace

std::unique_ptr<RecordSource> OpenCopyCapture(const Target& target, std::span<const Probe> probes,
                                              Ingest& ingest) {
  return std::make_unique<CopyCapture>(target, probes, ingest);
}

}  // namespace cairn
