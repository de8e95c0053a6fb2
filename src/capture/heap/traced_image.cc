#include "capture/heap/traced_image.h"

#include "capture/running_tasks.h"
#include "machine/linux/live_processes.h"

namespace cairn {

std::vector<uint64_t> LaneStack::InnermostFirst() const {
  std::vector<uint64_t> frames(depth_);
  for (size_t i = 0; i < depth_; ++i) frames[i] = levels_[depth_ - 1 - i].frame;
  return frames;
}

StackId TracedImage::AddStack(uint64_t key, const LaneStack& stack, StackEnd end, TaskId task,
                              Nanoseconds time) {
  constexpr size_t kMaxKnownStacks = 900'000;
  if (known_stacks_.size() == kMaxKnownStacks) known_stacks_.clear();
  const std::vector<uint64_t> frames = stack.InnermostFirst();
  return known_stacks_[key] = ingest_.StackOfShim({time, task, FastWalk{frames, end}});
}

StackId TracedImage::StackOf(const heap::HandOverInfo& info, const Memory& memory,
                             std::shared_ptr<RuntimeStack> runtime, FastTables& tables, TaskId task,
                             Nanoseconds time) {
  // No fast walk succeeds in a generation before its first hand-over.
  if (std::exchange(generation_, info.generation) != info.generation) known_stacks_.clear();
  if (reads_mappings_) {
    const bool is_due = time >= next_reading_;
    if (!is_due && loaded_below_.value != 0) AddLoadedMappings(task, time);
    if (is_due || !IsMapped(ProcessAddress(info.stuck_at))) UpdateMappings(task, time);
  }
  HandOver hand_over{.memory = &memory,
                     .generation = {&tables, info.generation},
                     .code = {.is_held_still = info.waits != 0}};
  for (Register number = 0; number < CAIRN_FAST_REGISTERS; ++number) {
    if ((info.unknown_registers & Bit(number)) == 0) {
      hand_over.registers.Set(number, info.registers[number]);
    }
  }
  hand_over.registers.Set(HostArchitecture().pc, info.pc);
  return ingest_.StackOfShim(
      {.time = time, .task = task, .user = hand_over, .runtime = std::move(runtime)});
}

bool TracedImage::IsMapped(ProcessAddress address) const {
  const auto next = mapping_by_end_.upper_bound(address);
  return next != mapping_by_end_.end() && next->second.range.Contains(address);
}

void TracedImage::Announce(MapRecord& record, Nanoseconds time) {
  const auto key = [](const MapRecord& of) {
    return std::tie(of.range.start, of.offset, of.device, of.inode);
  };
  const auto old = mapping_by_end_.find(record.range.end);
  record.time = time;
  if (old == mapping_by_end_.end() || key(old->second) != key(record)) ingest_.Add(record);
}

// The kernel puts a new library below the earlier ones, so this reads a few lines however many
// libraries there are.
void TracedImage::AddLoadedMappings(TaskId task, Nanoseconds time) {
  for (auto& [record, executable] : ListMappingsBelow(task.pid, std::exchange(loaded_below_, {}))) {
    if (!executable || record.inode == 0) continue;
    Announce(record, time);
    auto old = mapping_by_end_.upper_bound(record.range.start);
    while (old != mapping_by_end_.end() && old->second.range.start < record.range.end)
      old = mapping_by_end_.erase(old);
    mapping_by_end_[record.range.end] = record;
  }
}

// Code that the loader did not map is announced by nothing, so hand-overs also look now and then.
void TracedImage::UpdateMappings(TaskId task, Nanoseconds time) {
  constexpr int kRestForEachReading = 50;
  const Nanoseconds start = Now();
  loaded_below_ = {};
  std::map<ProcessAddress, MapRecord> current;
  for (MapRecord& record : ReadMappings(task.pid, ingest_.binaries().processes())) {
    Announce(record, time);
    current[record.range.end] = std::move(record);
  }
  if (!current.empty()) mapping_by_end_ = std::move(current);
  next_reading_ = start + (Now() - start) * kRestForEachReading;
}

}  // namespace cairn
