#include "capture/events/disk_tracer.h"

#include <fmt/format.h>

#include <map>

namespace cairn {
namespace {

constexpr int64_t kSectorBytes = 512;
// Far more than devices queue. Past it, completions are being lost.
constexpr size_t kMostPending = 1 << 16;

// Sectors on a device. A flush has none.
struct Extent {
  int64_t device = 0;
  int64_t sector = 0;
  int64_t sectors = 0;

  Extent(const Tracepoint& tracepoint, Bytes payload)
      : device(tracepoint.FieldNamed("dev").Number(payload)),
        sectors(tracepoint.FieldNamed("nr_sector").Number(payload)) {
    if (sectors > 0) sector = tracepoint.FieldNamed("sector").Number(payload);
  }

  // Requests are merged and split, so one is done when its last sector is.
  std::pair<int64_t, int64_t> Last() const { return {device, sector + sectors - 1}; }
  std::pair<int64_t, int64_t> First() const {
    return sectors > 0 ? std::pair(device, sector) : Last();
  }
};

// From blktrace's letters, in which a leading F is a flush before the operation.
std::optional<DiskRecipe> OperationOf(std::string_view letters, const Extent& extent) {
  if (extent.sectors == 0)
    return letters.starts_with('F') ? std::optional(DiskRecipe::kFlush) : std::nullopt;
  if (letters.starts_with('F')) letters.remove_prefix(1);
  if (letters.starts_with('R')) return DiskRecipe::kRead;
  return letters.starts_with('W') ? std::optional(DiskRecipe::kWrite) : std::nullopt;
}

class DiskTracer : public Tracer {
 public:
  DiskTracer(std::span<const WantedEvent> events, TraceContext& context)
      : ingest_(context.ingest), queue_(context.tracefs.Get("block:block_bio_queue")) {
    Probe queued = queue_.MakeProbe(std::ranges::any_of(events, &WantedEvent::with_stack));
    for (const WantedEvent& event : events) {
      queued.kinds.push_back(
          ingest_.builder().AddKind({event.name,
                                     {{std::string(kBytesField), FieldType::kBytes},
                                      {"latency", FieldType::kDuration},
                                      {"device", FieldType::kText},
                                      {"sector", FieldType::kNumber},
                                      {std::string(kOpenField), FieldType::kNumber}}}));
      outputs_[std::get<DiskRecipe>(event.recipe)] = {queued.kinds.back(), event.with_stack};
    }
    queued.handle = [this](const RawEvent& event) { Queued(event); };
    context.probes.push_back(std::move(queued));
    // Devices that have no queue of requests, such as LVM volumes, use the second.
    for (const char* name : {"block:block_rq_complete", "block:block_bio_complete"}) {
      const Tracepoint tracepoint = context.tracefs.Get(name);
      Probe completed = tracepoint.MakeProbe(false);
      completed.loss = &losses::kDiskCompletions;
      completed.any_task = true;
      completed.handle = [this, tracepoint](const RawEvent& event) {
        Completed(Extent(tracepoint, event.payload), event.stack.time);
      };
      context.probes.push_back(std::move(completed));
    }
  }

  void AddOpenEvents(Nanoseconds now) override {
    for (const auto& [last, request] : pending_) Emit(request, now, /*is_open=*/true);
  }

 private:
  struct Output {
    KindId kind = 0;
    bool with_stack = false;
  };
  struct Request {
    KindId kind;
    KeyedEvent event;
    Extent extent;
  };

  void Queued(const RawEvent& raw) {
    const Extent extent(queue_, raw.payload);
    const auto operation = OperationOf(queue_.FieldNamed("rwbs").Text(raw.payload), extent);
    const auto output = operation ? outputs_.find(*operation) : outputs_.end();
    if (output == outputs_.end()) return;
    if (pending_.size() == kMostPending) {
      AddOpenEvents(raw.stack.time);
      pending_.clear();
    }
    const StackRecord bare{raw.stack.time, raw.stack.task};
    const KeyedEvent event = ingest_.EventOf(output->second.with_stack ? raw.stack : bare, raw.cpu);
    pending_.emplace(extent.Last(), Request{output->second.kind, event, extent});
  }

  void Completed(const Extent& extent, Nanoseconds time) {
    const auto end = pending_.upper_bound(extent.Last());
    for (auto entry = pending_.lower_bound(extent.First()); entry != end;
         entry = pending_.erase(entry)) {
      Emit(entry->second, time, /*is_open=*/false);
    }
  }

  void Emit(const Request& request, Nanoseconds end, bool is_open) {
    const Nanoseconds latency =
        std::max(ingest_.SinceStart(end), request.event.time) - request.event.time;
    constexpr int kMinorBits = 20;
    const Extent& extent = request.extent;
    const std::string device =
        fmt::format("{}:{}", extent.device >> kMinorBits, extent.device % (1 << kMinorBits));
    const std::array<int64_t, 5> values = {
        extent.sectors * kSectorBytes, static_cast<int64_t>(latency),
        ingest_.builder().String(device), extent.sector, is_open ? 1 : 0};
    AddKeyedEvent(ingest_.builder(), request.kind, request.event, values);
  }

  Ingest& ingest_;
  Tracepoint queue_;
  std::map<DiskRecipe, Output> outputs_;
  std::multimap<std::pair<int64_t, int64_t>, Request> pending_;
};

}  // namespace

std::unique_ptr<Tracer> TraceDisks(std::span<const WantedEvent> events, TraceContext& context) {
  return std::make_unique<DiskTracer>(events, context);
}

}  // namespace cairn
