#include "capture/heap/traced_image.h"

#include "capture/running_tasks.h"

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
                             FastTables& tables, TaskId task, Nanoseconds time) {
  // No fast walk succeeds in a generation before its first hand-over.
  const bool changed = std::exchange(generation_, info.generation) != info.generation;
  if (changed) known_stacks_.clear();
  if (reads_mappings_ &&
      (changed || time >= next_reading_ || !IsMapped(ProcessAddress(info.stuck_at)))) {
    UpdateMappings(task, time);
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
  return ingest_.StackOfShim({time, task, hand_over});
}

bool TracedImage::IsMapped(ProcessAddress address) const {
  const auto next = mapping_by_end_.upper_bound(address);
  return next != mapping_by_end_.end() && next->second.range.Contains(address);
}

// Code that the loader did not map is announced by nothing, so hand-overs also look now and then.
void TracedImage::UpdateMappings(TaskId task, Nanoseconds time) {
  constexpr int kRestForEachReading = 50;
  const Nanoseconds start = Now();
  std::map<ProcessAddress, MapRecord> current;
  for (MapRecord& record : ReadMappings(task.pid, ingest_.binaries().processes())) {
    const auto old = mapping_by_end_.find(record.range.end);
    const auto key = [](const MapRecord& of) {
      return std::tie(of.range.start, of.offset, of.device, of.inode);
    };
    record.time = time;
    if (old == mapping_by_end_.end() || key(old->second) != key(record)) ingest_.Add(record);
    current[record.range.end] = std::move(record);
  }
  if (!current.empty()) mapping_by_end_ = std::move(current);
  next_reading_ = start + (Now() - start) * kRestForEachReading;
}

}  // namespace cairn
