#include "capture/task_watcher.h"

#include <unistd.h>

#include "capture/perf_source.h"
#include "ingest/perf_records.h"
#include "profile/facts.h"

namespace cairn {
namespace {

perf_event_attr Attributes() {
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attributes.sample_id_all = attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
  // Each record wakes the recorder, which must open a mapped file before it is gone.
  attributes.watermark = 1;
  attributes.wakeup_watermark = 1;
  return attributes;
}

class TaskWatcher : public PerfSource {
 public:
  TaskWatcher(const Target& target, Ingest& ingest)
      : PerfSource(target), ingest_(ingest), reader_(Attributes(), HostArchitecture()) {
    if (Open(Attributes()).empty()) FailToOpenPerfEvent("the process", Attributes());
    // An ordinary user's locked memory is better spent on samples.
    MapRings(geteuid() == 0 ? 2 << 20 : 128 << 10, 16 << 10);
  }

  void Drain(RecordQueue& queue) override {
    for (PerfRing& ring : rings_) {
      ring.Drain([&](Bytes record) {
        queue.Push(*this, reader_.TimeOf(record), {record});
        return true;
      });
    }
  }

  void Deliver(Bytes record) override {
    if (reader_.ForwardTaskRecord(record, ingest_)) return;
    if (const std::optional<PerfLoss> loss = ReadPerfLoss(record)) {
      lost_ += loss->count;
      ingest_.builder().SetFact(facts::kLostMappingEvents, std::to_string(lost_));
    }
  }

 private:
  Ingest& ingest_;
  PerfRecordReader reader_;
  uint64_t lost_ = 0;
};

}  // namespace

std::unique_ptr<RecordSource> WatchTasks(const Target& target, Ingest& ingest) {
  return std::make_unique<TaskWatcher>(target, ingest);
}

}  // namespace cairn
