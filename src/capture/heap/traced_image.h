#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "ingest/ingest.h"
#include "shim/protocol.h"
#include "unwind/fast/fast_walk_state.h"

namespace cairn {

// A thread's last stack from the fast walker. The shim sends only how the next one differs.
class LaneStack {
 public:
  // Keeps the outermost frames, and adds more. False if that makes no sense.
  bool Change(size_t kept, std::span<const uint64_t> added) {
    if (kept > depth_ || kept + added.size() > CAIRN_FAST_MAX_DEPTH) return false;
    depth_ = kept + added.size();
    if (depth_ > levels_.size()) levels_.resize(depth_);
    hash_ = kept > 0 ? levels_[kept - 1].hash : 0;
    for (const uint64_t frame : added) levels_[kept++] = {frame, hash_ = Mix(hash_, frame)};
    return true;
  }
  uint64_t hash() const { return hash_; }
  std::vector<uint64_t> InnermostFirst() const;

 private:
  struct Level {
    uint64_t frame;
    uint64_t hash;  // Of the frames up to here.
  };

  static uint64_t Mix(uint64_t hash, uint64_t frame) {
    const __uint128_t product = __uint128_t{hash ^ frame} * 0x9e3779b97f4a7c15;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }

  std::vector<Level> levels_;
  size_t depth_ = 0;
  uint64_t hash_ = 0;
};

// A traced process, from a fork or exec to the next exec or its end. It gives its stacks their IDs.
class TracedImage {
 public:
  // Unless `reads_mappings`, something else tells Ingest of them.
  TracedImage(Ingest& ingest, const heap::ThreadInfo& first, bool reads_mappings)
      : ingest_(ingest), id_(first.image), reads_mappings_(reads_mappings) {}

  uint32_t id() const { return id_; }
  // One of its threads; absent until it has changed a heap.
  std::optional<ThreadKey> any_thread;
  // The last time, from the start of the recording, at which it was known to run.
  Nanoseconds last_seen = 0;

  StackId StackOf(const LaneStack& stack, StackEnd end, TaskId task, Nanoseconds time) {
    const uint64_t key = stack.hash() + static_cast<uint64_t>(end);
    const auto found = known_stacks_.find(key);
    return found != known_stacks_.end() ? found->second : AddStack(key, stack, end, task, time);
  }
  // Also publishes the rules that the fast walker lacked.
  StackId StackOf(const heap::HandOverInfo& info, const Memory& memory,
                  std::shared_ptr<RuntimeStack> runtime, FastTables& tables, TaskId task,
                  Nanoseconds time);
  // The loader has mapped code below this address; if it is zero, it has unmapped some.
  void NoteLoad(ProcessAddress top) {
    loaded_below_ = std::max(loaded_below_, top);
    if (top.value == 0) next_reading_ = 0;
  }
  void ForgetStacks() { known_stacks_ = {}; }

 private:
  StackId AddStack(uint64_t key, const LaneStack& stack, StackEnd end, TaskId task,
                   Nanoseconds time);
  bool IsMapped(ProcessAddress address) const;
  void Announce(MapRecord& record, Nanoseconds time);
  void AddLoadedMappings(TaskId task, Nanoseconds time);
  void UpdateMappings(TaskId task, Nanoseconds time);

  Ingest& ingest_;
  uint32_t id_;
  bool reads_mappings_;
  uint32_t generation_ = 0;
  Nanoseconds next_reading_ = 0;
  ProcessAddress loaded_below_{};  // Since the mappings were last read.
  std::map<ProcessAddress, MapRecord> mapping_by_end_;
  absl::flat_hash_map<uint64_t, StackId> known_stacks_;
};

}  // namespace cairn
