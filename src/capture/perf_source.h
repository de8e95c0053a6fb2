#pragma once

#include <mutex>
#include <vector>

#include "capture/perf_event.h"
#include "capture/record_queue.h"
#include "capture/target.h"

namespace cairn {

// Perf events that follow the target's threads and children, and share one ring on each CPU.
class PerfSource : public RecordSource {
 public:
  std::vector<int> Descriptors() const override;
  void Start() override;
  void Stop() override;

 protected:
  using Copies = std::vector<std::pair<uint64_t, uint64_t>>;

  explicit PerfSource(Target target) : target_(std::move(target)) {}

  const Target& target() const { return target_; }

  // Opens the event for the target, or for every process, and returns the ID of each copy. On
  // failure it returns none, and errno says why. An interrupt can arrive in the recorder too, so
  // events that must not be missed there say so.
  std::vector<uint64_t> Open(perf_event_attr attributes, bool everywhere = false,
                             const std::string& filter = "", bool in_recorder = false);
  // Opens all events again for tasks that have lost them. Returns the ID of each new copy, with
  // that of an earlier copy of the same event. It is for the replay thread.
  Copies Rejoin(std::span<const TaskId> tasks);
  // The same for those that a CPU lacks when it comes online. If it throws an Error, some may be
  // open.
  void OpenOnCpu(int cpu, std::span<const TaskId> tasks, Copies& copies);
  struct Loss {
    uint64_t id = 0;
    size_t ring = 0;
    uint64_t count = 0;
  };
  // How many records each copy has lost. It is empty before Linux 6.0.
  std::vector<Loss> ReadLosses() const;
  // Settles for less than `bytes`, down to `least_bytes`, if locked memory is short.
  void MapRings(size_t bytes, size_t least_bytes);

  std::vector<PerfRing> rings_;

 private:
  struct Event {
    FileDescriptor descriptor;
    size_t ring = 0;
    uint64_t id = 0;
    bool starts_itself = false;
    bool is_of_cpu = false;  // And not of a task.
    bool is_rejoined = false;
  };
  struct Recipe {
    perf_event_attr attributes;
    std::string filter;
    uint64_t first_id = 0;
  };

  // Empty on failure.
  std::vector<Event> OpenCopies(Recipe& recipe, std::span<const TaskId> tasks,
                                std::span<const int> cpus) const;
  // While the recording runs. The caller holds the mutex. False if none could be opened.
  bool AddCopies(Recipe& recipe, std::span<const TaskId> tasks, std::span<const int> cpus,
                 Copies& copies);
  bool TryAddRing(int cpu, size_t bytes);
  bool TryMapRings(size_t bytes);
  void Connect(const Event& event) const;

  Target target_;
  std::vector<int> cpus_ = OnlineCpus();  // By ring.
  size_t ring_bytes_ = 0;
  std::vector<Recipe> recipes_;
  // They record nothing. An event of the target's could not serve, since it dies with its task.
  std::vector<FileDescriptor> ring_owners_;
  mutable std::mutex mutex_;  // For the next two.
  std::vector<Event> events_;
  bool is_running_ = false;
};

}  // namespace cairn
