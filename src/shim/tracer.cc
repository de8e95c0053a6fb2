#include "shim/tracer.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "shim/code_watch.h"
#include "shim/filters.h"
#include "shim/gaps.h"
#include "shim/habits.h"
#include "shim/loader.h"
#include "shim/originals.h"
#include "shim/process.h"
#include "shim/readable_pages.h"
#include "shim/system.h"

namespace cairn::heap {
namespace {

Tracer* g_tracers[kMaxLanes];

// The recorder orders threads by this, so it must come after the load that gave a thread its block.
uint64_t Ticks() {
  if (g_session->uses_cycle_counter != 0) {
    const bool has_threads = g_single_threaded == nullptr || *g_single_threaded == 0;
    const uint64_t ticks = ReadCycleCounter(has_threads);
    if (has_threads) LeaveTick(ticks);
    return ticks;
  }
  timespec now{};
  g_clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

// The loader frees many blocks as it unloads, and one new generation does for all of them.
uint32_t CurrentGeneration() {
  if (g_image->needs_generation.load(std::memory_order_relaxed) && !IsUnloading()) [[unlikely]] {
    g_image->needs_generation = false;
    RaiseGeneration();
  }
  return g_image->generation.load(std::memory_order_relaxed);
}

template <typename T>
constexpr uint32_t kWordsIn = sizeof(T) / sizeof(uint64_t);

}  // namespace

Tracer* Tracer::Open(uint64_t stack_top, bool is_initial) {
  const auto fail = [] {
    NoteGap(HasFilters() ? Gap::kRefusedBySeccomp : Gap::kNoRoom);
    return nullptr;
  };
  const ThreadInfo info = DescribeThread();
  if (info.pid == 0) return HasFilters() ? fail() : nullptr;
  const uint32_t index = LaneWriter::Claim();
  if (index == kMaxLanes) return fail();
  Tracer*& tracer = g_tracers[index];
  if (tracer == nullptr) tracer = static_cast<Tracer*>(MapZeros(sizeof(Tracer)));
  if (tracer == nullptr || !tracer->lane_.Open(index)) {
    g_session->lane_taken[index] = 0;
    return fail();
  }
  tracer->sent_ = 0;
  tracer->walker_.Start(stack_top, is_initial);
  tracer->frame_sender_.Start(/*has_name=*/info.tid != info.pid);
  if (!g_image->sent_command_line.exchange(true)) tracer->SendCommandLine();
  tracer->SendThread(info);
  return tracer;
}

inline void Tracer::Finish(Record* record, RecordType type, const Change& change, uint32_t words) {
  record->type = type;
  record->operation = change.operation;
  record->words = words;
  record->ticks = Ticks();
  record->address = change.address;
  record->bytes = change.bytes;
  lane_.Publish();
}

__attribute__((noinline)) void Tracer::SendThread(const ThreadInfo& info) {
  Record* record = lane_.Reserve(kWordsIn<ThreadInfo>);
  std::memcpy(record + 1, &info, sizeof info);
  Finish(record, RecordType::kThread, {}, kWordsIn<ThreadInfo>);
}

void Tracer::SendCommandLine() {
  constexpr size_t kPieceBytes = kMaxRecordWords * sizeof(uint64_t);
  for (size_t sent = 0; sent < g_command_line.size; sent += kPieceBytes) {
    const size_t bytes = std::min(g_command_line.size - sent, kPieceBytes);
    const uint16_t words = (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    Record* record = lane_.Reserve(words);
    *record = {.type = RecordType::kCommandLinePiece, .words = words, .bytes = bytes};
    std::memcpy(record + 1, g_command_line.bytes + sent, bytes);
  }
}

void Tracer::SendPoolName(const char* name) {
  const size_t length = strnlen(name, kMaxPoolNameBytes);
  const uint16_t words = (length + sizeof(uint64_t) - 1) / sizeof(uint64_t);
  Record* record = lane_.Reserve(words);
  *record = {.type = RecordType::kPoolName, .words = words, .bytes = length};
  std::memcpy(record + 1, name, length);
}

inline void Tracer::SendWalked(const Change& change, RecordType type, uint16_t slot) {
  for (uint32_t done = 0;;) {
    const uint32_t words = std::min(walker_.added() - done, kMaxRecordWords);
    Record* record = lane_.Reserve(words);
    record->kept = walker_.kept() + done;
    record->slot = slot;
    auto* frames = reinterpret_cast<uint64_t*>(record + 1);
    for (uint32_t index = 0; index < words; ++index) frames[index] = walker_.AddedFrame(done++);
    if (done == walker_.added()) return Finish(record, type, change, words);
    record->type = RecordType::kFrames;
    record->words = words;
  }
}

void Tracer::SendBytes(uint64_t start, uint64_t end) {
  for (start &= -sizeof(uint64_t); start + sizeof(uint64_t) <= end;) {
    const uint16_t words = std::min<uint64_t>((end - start) / sizeof(uint64_t), kMaxRecordWords);
    Record* record = lane_.Reserve(words);
    *record = {.type = RecordType::kStackPiece, .words = words, .address = start};
    std::memcpy(record + 1, At<const void>(start), words * sizeof(uint64_t));
    for (uint32_t i = 0; interpreter_ != nullptr && !is_copy_in_interpreter_ && i < words; ++i)
      is_copy_in_interpreter_ = interpreter_->HasCode(WordAt(start + i * sizeof(uint64_t)));
    start += words * sizeof(uint64_t);
  }
}

// Returns whether the copy may end before the top of the stack.
bool Tracer::SendStack(uint64_t sp) {
  constexpr uint64_t kFiberBytes = 256 << 10;
  constexpr uint64_t kLeftStackBytes = 64 << 10;
  StackReader& stack = walker_.stack();
  stack_t alternate{};
  if (g_has_signal_stacks || !stack.Reach(sp)) SystemCall(SYS_sigaltstack, 0, &alternate);
  const bool in_handler = (alternate.ss_flags & SS_ONSTACK) != 0;
  if (!in_handler && stack.Reach(sp)) {
    SendBytes(sp, std::min(stack.top(), sp + kMaxStackCopyBytes));
    return stack.top() - sp > kMaxStackCopyBytes;
  }
  const uint64_t alternate_top = reinterpret_cast<uint64_t>(alternate.ss_sp) + alternate.ss_size;
  const uint64_t limit = std::min(sp + kFiberBytes, in_handler ? alternate_top : UINT64_MAX);
  uint64_t end = sp & -kPageSize;
  while (end < limit && IsReadable(end)) end += kPageSize;
  end = std::min(end, limit);
  SendBytes(sp, end);
  // The walk may lead back to the thread's own stack. In a handler, one of these words is the stack
  // pointer that the signal interrupted.
  for (uint64_t at = sp; in_handler && at + sizeof at <= end; at += sizeof at)
    stack.ReachIfStack(WordAt(at));
  const uint64_t most = in_handler ? kMaxStackCopyBytes : kLeftStackBytes;
  SendBytes(std::max(stack.low(), stack.top() - most), stack.top());
  return end == sp + kFiberBytes;
}

// The first times that a walk sticks at some place, the thread waits for the rules: that is cheaper
// than copying its stack again and again, and keeps its modules mapped while the recorder looks.
__attribute__((noinline)) void Tracer::HandOver(const Change& change, const Origin& origin,
                                                uint32_t generation) {
  HandOverInfo info{.pc = origin.pc, .stuck_at = walker_.stuck_at(), .generation = generation};
  info.unknown_registers = origin.call->CopyRegisters(info.registers);
  info.registers[CAIRN_FAST_SP] = origin.sp;
  is_copy_in_interpreter_ = false;
  info.limited = SendStack(origin.sp) ? 1 : 0;
  SendInterpreterFrames(is_copy_in_interpreter_, {&walker_, origin.sp, /*was_walked=*/false});
  const uint64_t failure = info.stuck_at ^ uint64_t { generation + g_image->loads } << 48;
  // Generated code sticks every time, and the recorder trusts it only after this many readings.
  constexpr uint8_t kMostWaits = 8;
  const size_t index = (failure ^ failure >> 8) % kRememberedFailures;
  if (std::exchange(failures_[index], failure) != failure) waits_[index] = 0;
  info.waits = waits_[index] < kMostWaits || g_always_waits ? 1 : 0;
  if (waits_[index] < kMostWaits) ++waits_[index];
  Record* record = lane_.Reserve(kWordsIn<HandOverInfo>);
  std::memcpy(record + 1, &info, sizeof info);
  Finish(record, RecordType::kHandedOver, change, kWordsIn<HandOverInfo>);
  if (info.waits != 0 && lane_.AwaitRecorder()) AcceptInterpreter(lane_.offer(), generation);
}

inline void Tracer::SendInterpreterFrames(bool is_inside, const NativeStack& native) {
  if (interpreter_ == nullptr) return;
  is_inside ? frame_sender_.Send(*interpreter_, native, sent_, lane_)
            : frame_sender_.SendNone(lane_);
}

// Once code may have been replaced, the recorder is asked before the interpreter is touched again.
__attribute__((noinline)) void Tracer::FollowInterpreter(const Origin& origin,
                                                         uint32_t generation) {
  frame_sender_.SendNone(lane_);
  interpreter_ = nullptr;
  if (g_interpreter != nullptr && !IsInterpreterCurrent(generation))
    HandOver({}, origin, generation);
  if (IsInterpreterCurrent(generation)) interpreter_ = g_interpreter;
  // The stacks that the recorder has lack the starts of their frames.
  walker_.Forget();
}

void Tracer::SendFrameStarts() {
  uint32_t done = 0;
  do {
    const auto words = static_cast<uint16_t>(std::min(walker_.added() - done, kMaxRecordWords));
    Record* record = lane_.Reserve(words);
    *record = {.type = RecordType::kFrameStarts,
               .words = words,
               .kept = static_cast<uint16_t>(walker_.kept() + done)};
    auto* starts = reinterpret_cast<uint64_t*>(record + 1);
    for (uint32_t index = 0; index < words; ++index) starts[index] = walker_.AddedStart(done++);
  } while (done < walker_.added());
}

void Tracer::Send(const Change& change, const Origin& origin) {
  // A thread is often named just after it starts, and may be gone before the recorder asks.
  constexpr uint64_t kFirstRenaming = 16;
  if (++sent_ >= kFirstRenaming && (sent_ & (sent_ - 1)) == 0) [[unlikely]] {
    if (g_names_threads && IsOwnProcess()) SendThread(DescribeThread());
  }
  if (change.operation == Operation::kWithdrawRange) [[unlikely]]
    g_readable_pages.Forget(change.address, change.bytes);
  if (!change.NeedsStack()) return Finish(lane_.Reserve(0), RecordType::kStackless, change, 0);
  if (change.operation == Operation::kRelease) g_code_watch.NoteRelease(change.address);
  const uint32_t generation = CurrentGeneration();
  if (const InterpreterOffer* offer = g_interpreter.load(std::memory_order_acquire);
      offer != interpreter_ || (offer != nullptr && !IsInterpreterCurrent(generation)))
      [[unlikely]] {
    FollowInterpreter(origin, generation);
  }
  const uint16_t slot = walker_.FindSlot(origin, g_session->tables, generation);
  // V8's frames are found by the native ones, which a slot does not keep.
  if (slot == kStackSlots ||
      (interpreter_ != nullptr && interpreter_->process.language == CAIRN_V8))
    return WalkAndSend(change, origin, generation);
  SendInterpreterFrames(is_slot_in_interpreter_[slot]);
  Record* record = lane_.Reserve(0);
  record->slot = slot;
  Finish(record, RecordType::kRepeated, change, 0);
}

__attribute__((noinline)) void Tracer::WalkAndSend(const Change& change, const Origin& origin,
                                                   uint32_t generation) {
  const uint32_t wanted = g_session->max_depth;
  uint32_t depth = 0;
  cairn_fast_result result{};
  do {
    depth = std::min(wanted, walker_.depth_limit());
    result = walker_.Walk(origin, g_session->tables, generation, depth);
  } while (result == CAIRN_FAST_TOO_DEEP && depth < wanted && walker_.Deepen());
  if (result == CAIRN_FAST_UNFINISHED || (result == CAIRN_FAST_TOO_DEEP && depth < wanted)) {
    return HandOver(change, origin, generation);
  }
  const uint16_t slot = walker_.OfferSlot(origin);
  if (interpreter_ != nullptr) {
    const uint32_t kept = walker_.kept();
    const uint32_t length = kept + walker_.added();
    if (interpreter_depth_ >= kept) {
      for (interpreter_depth_ = kept; interpreter_depth_ < length; ++interpreter_depth_) {
        if (interpreter_->HasCode(walker_.AddedFrame(interpreter_depth_ - kept) &
                                  CAIRN_FRAME_PC_MASK))
          break;
      }
    }
    SendFrameStarts();
    SendInterpreterFrames(is_slot_in_interpreter_[slot] = interpreter_depth_ < length,
                          {&walker_, origin.sp, result == CAIRN_FAST_WHOLE});
  }
  SendWalked(change, result == CAIRN_FAST_WHOLE ? RecordType::kWalked : RecordType::kDepthLimited,
             slot);
}

}  // namespace cairn::heap
