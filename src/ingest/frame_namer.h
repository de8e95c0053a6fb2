#pragma once

#include "ingest/stacks/frame_table.h"
#include "machine/workers.h"

namespace cairn {

// Names frames on workers, one job for each binary, and stores the names in the builder. The
// builder's thread owns it.
class FrameNamer {
 public:
  explicit FrameNamer(ProfileBuilder& builder);

  // A frame that has names keeps them, unless better ones are found. The worker drops its
  // reference to the binary. `on_start` is called on the worker.
  void Start(FrameTable::Unnamed frames, absl::AnyInvocable<void()> on_start = nullptr);
  // Downloads share a time limit, so the binaries with the most frames should be started first.
  static void SortByNeed(std::vector<FrameTable::Unnamed>& all);
  // Stores the names that have been found.
  void Advance();
  // Waits for all jobs, and stores their names.
  void Settle();
  // The same, but it leaves the jobs that are not done after that long.
  void SettleWithin(Nanoseconds patience);
  // Copies the frames of unfinished jobs into a new segment, which will get their names.
  void StartSegment(ProfileCopier& copier);

  // Jobs are numbered from one. This is the last that was started.
  uint64_t last_job() const { return last_job_; }
  bool HasStoredUpTo(uint64_t job) const {
    return unstored_.empty() || unstored_.begin()->first > job;
  }

 private:
  struct Job {
    ModuleId module = 0;
    std::vector<FrameId> frames;
    bool renames = false;  // Some of the frames had names before.
    bool will_retry = false;
    // Set by the worker.
    FoundNames found;
    std::atomic<bool> is_done = false;
  };

  void Store(const Job& job);
  void WarnOnce(const std::string& warning);

  ProfileBuilder& builder_;
  uint64_t last_job_ = 0;
  std::map<uint64_t, Job> unstored_;
  Workers workers_;
};

}  // namespace cairn
