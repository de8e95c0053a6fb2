#include "capture/task_watcher.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "capture/perf_source.h"
#include "capture/running_tasks.h"
#include "ingest/perf_records.h"

namespace cairn {
namespace {

perf_event_attr Attributes(const Footprint& footprint) {
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attributes.sample_id_all = attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
  // Each record wakes the recorder, which must open a mapped file before it is gone. But that
  // costs more than all else that it does for a short process.
  attributes.watermark = 1;
  attributes.wakeup_watermark = footprint.waits_for_timer ? UINT32_MAX : 1;
  return attributes;
}

class TaskWatcher : public PerfSource {
 public:
  TaskWatcher(const Target& target, FollowedTasks& followed, Ingest& ingest,
              const Footprint& footprint)
      : PerfSource(target),
        waits_for_timer_(footprint.waits_for_timer),
        followed_(followed),
        ingest_(ingest),
        reader_(Attributes(footprint), HostArchitecture()) {
    followed.all_processes = target.all_processes;
    if (Open(Attributes(footprint)).empty()) {
      FailToOpenPerfEvent(target.all_processes ? "all processes" : "the process",
                          Attributes(footprint), target.all_processes);
    }
    // An ordinary user's locked memory is better spent on samples.
    MapRings(geteuid() == 0 ? footprint.task_ring_bytes : 128 << 10, 16 << 10);
  }

  void Start() override {
    const Nanoseconds time = Now();
    PerfSource::Start();
    // The tasks are listed after the events are on, so that none starts unseen in between.
    const std::vector<TaskId> tasks =
        target().all_processes ? AllProcesses().tasks : target().tasks;
    for (const TaskId task : tasks) AddThread(task);
    if (!target().from_exec) AnnounceTasks(tasks, time, ingest_);
  }

  void AddCpu(int cpu, std::span<const TaskId> tasks) override {
    Copies copies;
    try {
      OpenOnCpu(cpu, tasks, copies);
    } catch (const Error&) {
      // Mappings could change there unseen, from now on.
      if (std::ranges::count(OnlineCpus(), cpu) > 0) ingest_.Add(GapRecord{Now(), kEndOfTime});
      throw;
    }
    if (copies.empty()) return;
    // Until now, nothing told of the tasks that began on that CPU.
    for (const TaskId task : tasks) {
      const bool is_known = followed_.Has(task.tid);
      AddThread(task);
      if (!is_known) ingest_.Add(NameRecord{Now(), task, ThreadName(task).value_or("")});
    }
  }

  void Drain(RecordQueue& queue) override {
    for (size_t ring = 0; ring < rings_.size(); ++ring) DrainRing(ring, queue);
  }

  // No record tells of the losses after the last one.
  void Finish(Nanoseconds /*end*/) override {
    uint64_t lost = 0;
    for (const auto& [id, count] : lost_by_event_) lost += count;
    ingest_.AddLoss(losses::kMappingEvents, lost - std::min(lost, lost_in_records_));
  }

  RecordSubject SubjectOf(Bytes record) const override {
    using enum RecordSubject::Role;
    ByteReader in(record, "a perf record");
    const uint32_t type = in.Read<perf_event_header>().type;
    if (type == PERF_RECORD_COMM || type == PERF_RECORD_MMAP2)
      return {kChange, in.Read<uint32_t>()};
    if (type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT) return {};
    const auto [pid, parent, tid] = in.Read<std::array<uint32_t, 3>>();
    if (tid != pid) return {kNeed, pid};
    return {type == PERF_RECORD_FORK ? kBirth : kExit, pid, parent};
  }

  void Deliver(Bytes record) override {
    if (ByteReader in(record, "a perf record"); in.Read<perf_event_header>().type == kGapType) {
      return ingest_.Add(in.Read<GapRecord>());
    }
    Follow(record);
    const bool is_of_task = reader_.ForwardTaskRecord(record, ingest_);
    if (const std::optional<uint32_t> pid = std::exchange(ended_, std::nullopt))
      RejoinIfAlive(*pid, reader_.TimeOf(record));
    if (is_of_task) return;
    if (const std::optional<PerfLoss> loss = ReadPerfLoss(record)) {
      ingest_.AddLoss(losses::kMappingEvents, loss->count);
      lost_in_records_ += loss->count;
    }
  }

 private:
  static constexpr uint32_t kGapType = UINT32_MAX;  // No perf record has it.

  // The kernel reports a loss only with the next record that fits, which comes after the samples
  // that the loss makes wrong. So a full ring is noticed here, and the gap goes before them.
  void DrainRing(size_t index, RecordQueue& queue) {
    PerfRing& ring = rings_[index];
    std::optional<Nanoseconds> last_time;
    std::optional<Nanoseconds> gap_start;
    ring.Drain([&](Bytes record) {
      // A short record can fit after a long one was lost.
      if (!gap_start && ReadPerfLoss(record)) gap_start = last_time;
      last_time = reader_.TimeOf(record);
      if (!IsWanted(record)) return true;
      if (!waits_for_timer_) ExpectIfMapping(record);
      queue.Push(*this, *last_time, {record});
      return true;
    });
    if (!ring.was_nearly_full() || !MayHaveLostMore(index)) return;
    const GapRecord gap{gap_start.value_or(last_time.value_or(0)), Now()};
    const perf_event_header header{.type = kGapType};
    queue.Push(*this, gap.from,
               {{reinterpret_cast<const uint8_t*>(&header), sizeof header},
                {reinterpret_cast<const uint8_t*>(&gap), sizeof gap}});
  }

  bool MayHaveLostMore(size_t ring) {
    const std::vector<Loss> losses = ReadLosses();
    bool more = losses.empty();
    for (const Loss& loss : losses) {
      if (loss.ring == ring)
        more |= loss.count > std::exchange(lost_by_event_[loss.id], loss.count);
    }
    return more;
  }

  // When a set-ID program starts, the kernel drops the task's events and reports an exit. A
  // recorder with the privilege can open new ones.
  void RejoinIfAlive(uint32_t pid, Nanoseconds time) {
    if (target().all_processes || !ProcShowsOwnNamespace() || !HasRunSince(pid, time)) return;
    const std::vector<TaskId> tasks = ProcessesWithDescendants({&pid, 1}, followed_).tasks;
    if (Rejoin(tasks).empty()) {
      if (errno == EACCES || errno == EPERM) {
        ingest_.builder().Warn(fmt::format(
            "{} is a set-ID program, so it and all that it started are missing; record as root",
            ThreadName({pid, pid}).value_or("the command")));
      }
      return;
    }
    for (const auto& notify : followed_.on_rejoin) notify(tasks);
    for (const TaskId task : tasks) {
      AddThread(task);
      ingest_.Add(NameRecord{time, task, ThreadName(task).value_or(""), task.pid == task.tid});
      if (task.pid != task.tid) continue;
      ingest_.NoteUnseenChange(task.pid, Now(), StackEnd::kSetIdStart);
      for (const auto& notify : followed_.on_exec) notify(task.pid, time);
    }
  }

  void AddThread(TaskId task) {
    if (followed_.pid_by_tid.insert_or_assign(task.tid, task.pid).second)
      ++thread_counts_[task.pid];
  }

  // Tasks outside the namespace have the ID 0.
  static bool IsWanted(Bytes record) {
    ByteReader in(record, "a perf record");
    if (in.Read<perf_event_header>().type == PERF_RECORD_LOST) return true;
    static const pid_t kRecorder = getpid();
    const auto pid = in.Read<pid_t>();
    return pid != 0 && pid != kRecorder;
  }

  void ExpectIfMapping(Bytes record) {
    if (ByteReader(record, "a perf record").Read<perf_event_header>().type != PERF_RECORD_MMAP2)
      return;
    if (const std::optional<MapRecord> map = reader_.MappingOf(record)) ingest_.Expect(*map);
  }

  void Follow(Bytes record) {
    ByteReader in(record, "a perf record");
    const auto [type, misc, size] = in.Read<perf_event_header>();
    if (type == PERF_RECORD_COMM) {
      // A thread that calls exec takes the ID of the main thread, whose exit was announced.
      const auto task = in.Read<TaskId>();
      AddThread(task);
      if ((misc & PERF_RECORD_MISC_COMM_EXEC) == 0) return;
      thread_counts_[task.pid] = 1;
      for (const auto& notify : followed_.on_exec) notify(task.pid, reader_.TimeOf(record));
    }
    // With -a, this is the first sign that a set-ID program's exit was only its start.
    if (type == PERF_RECORD_MMAP2 && target().all_processes) AddThread(in.Read<TaskId>());
    if (type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT) return;
    const auto [pid, parent_pid, tid, parent_tid] = in.Read<std::array<uint32_t, 4>>();
    if (type == PERF_RECORD_FORK) {
      AddThread({pid, tid});
      for (const auto& notify : followed_.on_fork)
        notify({reader_.TimeOf(record), {pid, tid}, {parent_pid, parent_tid}});
      return;
    }
    for (const auto& notify : followed_.on_exit) notify({reader_.TimeOf(record), {pid, tid}});
    followed_.pid_by_tid.erase(tid);
    if (--thread_counts_[pid] > 0) return;
    thread_counts_.erase(pid);
    ended_ = pid;
  }

  const bool waits_for_timer_;
  FollowedTasks& followed_;
  Ingest& ingest_;
  PerfRecordReader reader_;
  absl::flat_hash_map<uint64_t, uint64_t> lost_by_event_;  // The draining thread's.
  absl::flat_hash_map<uint32_t, int> thread_counts_;
  std::optional<uint32_t> ended_;  // The process whose last thread the record in hand has ended.
  uint64_t lost_in_records_ = 0;
};

}  // namespace

std::unique_ptr<RecordSource> WatchTasks(const Target& target, FollowedTasks& followed,
                                         Ingest& ingest, const Footprint& footprint) {
  return std::make_unique<TaskWatcher>(target, followed, ingest, footprint);
}

}  // namespace cairn
