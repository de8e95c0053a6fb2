#include "formats/etl/stacks.h"

namespace cairn::etl {

uint64_t Stacks::Half::operator[](size_t index) const {
  uint64_t address = 0;
  std::memcpy(&address, &addresses[index * pointer_bytes], pointer_bytes);
  return address;
}

// Every CPU's idle thread has the ID zero.
Stacks::Key Stacks::KeyOf(uint64_t ticks, uint32_t tid, uint16_t cpu) {
  return {ticks, tid, tid == 0 || tid == kNoTask ? cpu : 0};
}

bool Stacks::LearnKey(const Record& record) {
  if (record.hook < Hook::kStackKeyCreate || record.hook > Hook::kStackKeyRundown) return false;
  Payload in(record);
  Half& half = definitions_.Begin(in.Pointer(), record.ticks);
  half = {in.Take(in.remaining()), record.pointer_bytes};
  return true;
}

void Stacks::Expect(const Record& event, uint32_t tid) {
  owners_[KeyOf(event.ticks, tid, event.cpu)] = &event;
}

bool Stacks::Attach(const Record& record) {
  const bool keyed = record.hook == Hook::kKernelStackKey || record.hook == Hook::kUserStackKey;
  if (!keyed && record.hook != Hook::kStack) return false;
  Payload in(record);
  const uint64_t ticks = in.U64();
  const auto [pid, tid] = in.Read<std::array<uint32_t, 2>>();
  // A key is defined when it is given up, and may then be used again.
  const Half* defined = keyed ? definitions_.FindNext(in.Pointer(), record.ticks) : nullptr;
  const bool lost = keyed && defined == nullptr;
  undefined_keys_ += lost ? 1 : 0;
  const Half half = defined != nullptr
                        ? *defined
                        : Half{in.Take(keyed ? 0 : in.remaining()), record.pointer_bytes};
  if (half.size() == 0 && record.hook != Hook::kUserStackKey) return true;
  auto owner = owners_.find(KeyOf(ticks, tid, record.cpu));
  if (owner == owners_.end()) owner = owners_.find(KeyOf(ticks, kNoTask, record.cpu));
  const Record* event = owner != owners_.end() ? owner->second : nullptr;
  const bool starts_in_kernel = half.size() != 0 && IsKernelAddress(half[0], half.pointer_bytes);
  if (event != nullptr) {
    Halves& halves = halves_[event];
    halves.tid = tid;
    if (starts_in_kernel && IsKernelAddress(half[half.size() - 1], half.pointer_bytes)) {
      halves.kernel = half;
      if (halves.user.size() == 0) waiting_[tid].push_back(event);
    } else {
      halves = {halves.kernel, half, tid, lost};
    }
  }
  if (starts_in_kernel) return true;
  // The user half is walked on the way back to user mode, once for all events since it was left.
  if (const auto waiting = waiting_.extract(tid)) {
    for (const Record* earlier : waiting.mapped()) {
      halves_[earlier].user = half;
      halves_[earlier].lost = lost;
    }
  }
  return true;
}

uint32_t Stacks::ThreadOf(const Record& event) const {
  const auto found = halves_.find(&event);
  return found != halves_.end() ? found->second.tid : kNoTask;
}

StackId Stacks::Intern(const Record& event, ThreadId thread, std::optional<uint64_t> ip) {
  constexpr size_t kDepthLimit = 192;
  const auto found = halves_.find(&event);
  const Halves halves = found != halves_.end() ? found->second : Halves();
  StackEnd end = halves.kernel.size() != 0 ? StackEnd::kNoUserStack : StackEnd::kNotWalked;
  if (halves.user.size() != 0)
    end = halves.user.size() == kDepthLimit ? StackEnd::kDepthLimit : StackEnd::kRoot;
  StackId stack = EmptyStack(halves.lost ? StackEnd::kCutElsewhere : end);
  for (const Half& half : {halves.user, halves.kernel}) {
    for (size_t i = half.size(); i-- > 0;)
      stack = builder_.Push(stack, code_.FrameOf(thread, half[i], i != 0));
  }
  return stack < kFirstStack && ip ? builder_.Push(stack, code_.FrameOf(thread, *ip, false))
                                   : stack;
}

}  // namespace cairn::etl
