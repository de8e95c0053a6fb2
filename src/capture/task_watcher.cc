#include "capture/task_watcher.h"

#include <unistd.h>

#include "capture/perf_source.h"
#include "capture/running_tasks.h"
#include "ingest/perf_records.h"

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
  TaskWatcher(const Target& target, FollowedTasks& followed, Ingest& ingest)
      : PerfSource(target),
        followed_(followed),
        ingest_(ingest),
        reader_(Attributes(), HostArchitecture()) {
    followed.all_processes = target.all_processes;
    if (Open(Attributes()).empty()) {
      FailToOpenPerfEvent(target.all_processes ? "all processes" : "the process", Attributes(),
                          target.all_processes);
    }
    // An ordinary user's locked memory is better spent on samples.
    MapRings(geteuid() == 0 ? 2 << 20 : 128 << 10, 16 << 10);
  }

  std::vector<int> Descriptors() const override { return {}; }
  std::vector<int> PatientDescriptors() const override { return PerfSource::Descriptors(); }

  void Start() override {
    const Nanoseconds time = Now();
    PerfSource::Start();
    // The tasks are listed after the events are on, so that none starts unseen in between.
    const std::vector<TaskId> tasks =
        target().all_processes ? AllProcesses().tasks : target().tasks;
    for (const TaskId task : tasks) followed_.pid_by_tid[task.tid] = task.pid;
    if (!target().from_exec) AnnounceTasks(tasks, time, ingest_);
  }

  void Drain(RecordQueue& queue) override {
    for (PerfRing& ring : rings_) {
      ring.Drain([&](Bytes record) {
        if (!IsWanted(record)) return true;
        HoldIfMapping(record);
        queue.Push(*this, reader_.TimeOf(record), {record});
        return true;
      });
    }
  }

  void Deliver(Bytes record) override {
    Follow(record);
    if (reader_.ForwardTaskRecord(record, ingest_)) return;
    if (const std::optional<PerfLoss> loss = ReadPerfLoss(record)) {
      ingest_.AddLoss(losses::kMappingEvents, loss->count);
    }
  }

 private:
  // Tasks outside the namespace have the ID 0.
  static bool IsWanted(Bytes record) {
    ByteReader in(record, "a perf record");
    if (in.Read<perf_event_header>().type == PERF_RECORD_LOST) return true;
    static const pid_t kRecorder = getpid();
    const auto pid = in.Read<pid_t>();
    return pid != 0 && pid != kRecorder;
  }

  // The file may be deleted before the replay thread gets to this record.
  void HoldIfMapping(Bytes record) {
    if (ByteReader(record, "a perf record").Read<perf_event_header>().type != PERF_RECORD_MMAP2)
      return;
    if (const std::optional<MapRecord> map = reader_.MappingOf(record))
      ingest_.binaries().HoldFile(*map);
  }

  void Follow(Bytes record) {
    ByteReader in(record, "a perf record");
    const auto [type, misc, size] = in.Read<perf_event_header>();
    if (type == PERF_RECORD_COMM) {
      // A thread that calls exec takes the ID of the main thread, whose exit was announced.
      const auto task = in.Read<TaskId>();
      followed_.pid_by_tid[task.tid] = task.pid;
      if ((misc & PERF_RECORD_MISC_COMM_EXEC) == 0) return;
      for (const auto& notify : followed_.on_exec) notify(task.pid, reader_.TimeOf(record));
    }
    if (type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT) return;
    const auto [pid, parent_pid, tid, parent_tid] = in.Read<std::array<uint32_t, 4>>();
    if (type == PERF_RECORD_FORK) {
      followed_.pid_by_tid[tid] = pid;
      for (const auto& notify : followed_.on_fork)
        notify({reader_.TimeOf(record), {pid, tid}, {parent_pid, parent_tid}});
      return;
    }
    for (const auto& notify : followed_.on_exit) notify({reader_.TimeOf(record), {pid, tid}});
    followed_.pid_by_tid.erase(tid);
  }

  FollowedTasks& followed_;
  Ingest& ingest_;
  PerfRecordReader reader_;
};

}  // namespace

std::unique_ptr<RecordSource> WatchTasks(const Target& target, FollowedTasks& followed,
                                         Ingest& ingest) {
  return std::make_unique<TaskWatcher>(target, followed, ingest);
}

}  // namespace cairn
