#pragma once

#include <deque>

#include "capture/heap/heap_changes.h"
#include "capture/heap/lane_frames.h"
#include "capture/heap/lane_reader.h"
#include "capture/heap/tick_clock.h"
#include "capture/heap/traced_image.h"
#include "capture/record_queue.h"

namespace cairn {

// The heap events of the preloaded shim. There are too many to copy through a RecordQueue, so they
// stay in their lanes until DeliverUpTo merges them by time. A thread whose lane is full waits, so
// none is lost. Heap events must be stored in order, so their stacks are not left to workers.
class ShimSource : public RecordSource {
 public:
  // With `tracks_tasks` it tells Ingest of processes, threads and mappings, as perf events would.
  ShimSource(ShimSession& session, Ingest& ingest, HeapChanges& changes, bool tracks_tasks);
  ~ShimSource() override { session_.Close(); }

  // Changes for which this is true are dropped, since probes see them too.
  void YieldTo(std::function<bool(TaskId, heap::Operation)> covers) { covers_ = std::move(covers); }

  std::vector<int> Descriptors() const override { return {session_.descriptor()}; }
  // Changes before this are dropped.
  void Start() override { recording_ = true; }
  void Stop() override { session_.Close(); }
  void Drain(RecordQueue& queue) override;
  void BeginBatch() override;
  void DeliverUpTo(Nanoseconds limit) override;
  void Finish(Nanoseconds end) override;

 private:
  struct Writer {
    std::shared_ptr<TracedImage> image;  // Null until the lane is opened.
    TaskId task;
    std::string name;
    std::string command_line;  // Until the lane is opened.
    HeapChanges::Thread thread;
    bool has_changed_heap = false;
    LaneStack stack;
    std::array<StackId, heap::kStackSlots> slots{};
    std::unique_ptr<LaneFrames> frames;  // Null until the shim tells of any.
    std::vector<std::pair<uint64_t, std::vector<uint64_t>>> stack_pieces;
    size_t copied_words = 0;
    bool active = false;  // Since the last sweep.
    bool gone = false;
  };
  struct Lane {
    LaneReader reader;
    Writer writer;
  };
  using Next = std::pair<uint64_t, Lane*>;  // By ticks.

  void CarryStacks(ProfileCopier& copier);
  void RingIfAwaited();
  bool Advance(Lane& lane);
  uint64_t TicksOf(const Lane& lane) const;
  bool IsCurrent(const Writer& writer) const;
  void Prepare(Lane& lane);
  void Handle(Lane& lane, Nanoseconds time);
  void Introduce(Lane& lane, Nanoseconds time);
  void Describe(Writer& writer, bool is_new_image, Nanoseconds time);
  void Rename(Writer& writer, std::string_view name, Nanoseconds time);
  StackId TakeWalk(Lane& lane, Nanoseconds time);
  StackId TakeHandOver(Lane& lane, Nanoseconds time);
  void End(const TracedImage& image);
  void Sweep(Nanoseconds now);
  void FreeLanes(Nanoseconds now);

  ShimSession& session_;
  Ingest& ingest_;
  HeapChanges& changes_;
  bool tracks_tasks_;
  bool recording_ = false;
  bool rang_ = false;  // For another round.
  std::function<bool(TaskId, heap::Operation)> covers_;
  WalkerTables tables_;
  TickClock clock_;
  std::deque<Lane> lanes_;
  std::vector<Next> next_;  // A heap of the lanes that have a record with a time.
  // The clock just before the lanes were looked at, and just after.
  uint64_t drained_ticks_ = 0;
  uint64_t latest_ticks_ = 0;
  Nanoseconds swept_ = 0;
  absl::flat_hash_map<uint32_t, std::shared_ptr<TracedImage>> image_by_pid_;
  LaneFrames::MergedStacks merged_;
  uint64_t lost_ = 0;
};

}  // namespace cairn
