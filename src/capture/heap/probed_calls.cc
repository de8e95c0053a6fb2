#include "capture/heap/probed_calls.h"

#include <cstring>
#include <random>

#include "shim/protocol.h"

namespace cairn {

using heap::Operation;
using heap::Shape;

ProbedCalls::ProbedCalls(Ingest& ingest, HeapChanges& changes, uint64_t sample_bytes)
    : ingest_(ingest), changes_(changes) {
  if (sample_bytes != 0) picker_.emplace().Start(sample_bytes, std::random_device()(), {});
  ingest.OnNewSegment([this](ProfileCopier& copier) { CarryStacks(copier); });
}

void ProbedCalls::CarryStacks(ProfileCopier& copier) {
  const auto carry = [&](Call& call) {
    call.stack = copier.StackOf(call.stack);
    call.caller = copier.StackOf(call.caller);
  };
  for (auto& [tid, calls] : calls_by_tid_) std::ranges::for_each(calls, carry);
  for (auto& [tid, call] : last_release_by_tid_) carry(call);
}

void ProbedCalls::Add(const ProbeSite& site, const cairn_heap_call& call, const RawEvent& event) {
  if (site.entry) Enter(*site.entry, call, event);
  if (site.exit != Exit::kNone) Leave(site.exit, call, event);
}

ProbedCalls::Process& ProbedCalls::ProcessOf(TaskId task, Nanoseconds time) {
  const uint64_t id = ingest_.StateOf(task).process->recorded->get().key;
  const auto [entry, added] = process_by_pid_.try_emplace(task.pid);
  Process& process = entry->second;
  if (!added && process.changer.process != id) {  // It has called exec.
    changes_.End(process.changer.process, process.changer.key, ingest_.SinceStart(time));
    calls_by_tid_.erase(task.tid);
    process = {};
  }
  process.changer.process = id;
  process.changer.key = ingest_.ThreadOf(task);
  return process;
}

// An exception or a longjmp passes no exit, so only the stacks can tell.
bool ProbedCalls::IsWithin(const Call& inner, const Call& outer, const RecentStack& stack) {
  if (inner.sp > outer.sp || (inner.sp == outer.sp && inner.function == outer.function))
    return false;
  if (inner.caller_depth == 0 || outer.caller_depth == 0) return true;
  return inner.caller_depth >= outer.caller_depth &&
         stack.levels[outer.caller_depth - 1].stack == outer.caller;
}

// Even free maps memory, for a thread's first cache. It has no probes on its exits.
bool ProbedCalls::IsWithinRelease(const Call& call, uint32_t tid, const RecentStack& stack) const {
  const auto release = last_release_by_tid_.find(tid);
  return release != last_release_by_tid_.end() && release->second.caller_depth > 0 &&
         call.caller_depth > release->second.caller_depth && IsWithin(call, release->second, stack);
}

void ProbedCalls::Enter(const AllocatorSpec& function, const cairn_heap_call& registers,
                        const RawEvent& event) {
  if (function.shape == Shape::kUnknown) {
    unknown_calls_.insert(function.function);
    return;
  }
  const TaskId task = event.stack.task;
  const Nanoseconds time = event.stack.time;
  Call call{.function = &function, .sp = registers.sp};
  for (size_t i = 0; i < call.arguments.size(); ++i)
    call.arguments[i] = registers.arguments[function.order[i]];
  const bool only_releases = function.shape == Shape::kFree || function.shape == Shape::kDelete;
  if (only_releases && call.arguments[0] == 0) return;
  Process& process = ProcessOf(task, time);
  call.changer = process.changer;
  call.stack = ingest_.StackNow(event.stack);
  if (function.shape == Shape::kPool) {
    call.changer.pool = changes_.events().NameOf(
        {registers.pool, strnlen(registers.pool, heap::kMaxPoolNameBytes)});
    return Apply(call, heap::ChangeInPool(call.arguments.data()), time);
  }
  if (!function.heap.empty()) call.changer.blocks = changes_.events().NameOf(function.heap);
  process.has_probed_malloc |= function.heap.empty() && !function.is_beside_malloc;
  const RecentStack& stack = *ingest_.StateOf(task).recent;
  if (call.stack >= kFirstStack && stack.end == StackEnd::kRoot && stack.levels.size() > 1) {
    call.caller_depth = stack.levels.size() - 1;
    call.caller = stack.levels[call.caller_depth - 1].stack;
  }
  if (only_releases) {
    // One inside another call finds its block withdrawn, or never counted.
    Apply(call, ChangeBefore(function.shape, call.arguments.data()), time);
    if (function.heap.empty()) last_release_by_tid_[task.tid] = std::move(call);
    return;
  }
  if (function.shape == Shape::kMmap && IsWithinRelease(call, task.tid, stack)) return;
  std::vector<Call>& calls = calls_by_tid_[task.tid];
  for (; !calls.empty() && !IsWithin(call, calls.back(), stack); calls.pop_back())
    Abandon(calls.back(), time);
  // What an allocator asks of itself, or malloc of the kernel, is not the program's doing.
  if (std::ranges::any_of(
          calls, [&](const Call& outer) { return outer.function->heap == function.heap; })) {
    return;
  }
  Apply(call, ChangeBefore(function.shape, call.arguments.data()), time);
  calls.push_back(std::move(call));
}

void ProbedCalls::Leave(Exit exit, const cairn_heap_call& registers, const RawEvent& event) {
  const auto found = calls_by_tid_.find(event.stack.task.tid);
  if (found == calls_by_tid_.end()) return;
  const Nanoseconds time = event.stack.time;
  std::vector<Call>& calls = found->second;
  for (; !calls.empty() && calls.back().sp <= registers.sp; calls.pop_back()) {
    Call& call = calls.back();
    if (call.sp < registers.sp) {
      Abandon(call, time);
      continue;
    }
    if (exit == Exit::kMaybeTailCall) {
      call.may_have_jumped = true;
      return;
    }
    uint64_t result = exit == Exit::kReturn ? registers.result : registers.arguments[0];
    if (call.function->shape == Shape::kPosixMemalign) {
      result = static_cast<int>(result) == 0 ? registers.pointed_at : 0;
    }
    Apply(call, ChangeAfter(call.function->shape, call.arguments.data(), result), time);
  }
}

void ProbedCalls::Abandon(Call& call, Nanoseconds time) {
  Apply(call, {Operation::kRestore}, time);
  if (!call.may_have_jumped) return;
  ++unseen_results_;
  ingest_.AddLoss(changes_.events().kind(), time, 1);
}

void ProbedCalls::Apply(Call& call, heap::Change change, Nanoseconds time) {
  const bool is_new = change.operation == Operation::kAllocate;
  if (picker_ && change.address != 0 && (is_new || change.operation == Operation::kReallocate)) {
    const uint64_t count = picker_->Weigh(change.bytes);
    if (count == 0 && is_new) return;
    if (count == 0) change.address = 0;
    sampled_ = {sampled_.count + count, sampled_.bytes + count * change.bytes};
    if (count > 0) picker_->NoteTotals(sampled_);
    call.changer.count = count;
  }
  changes_.Apply(call.changer, change, ingest_.SinceStart(time), call.stack);
}

void ProbedCalls::EndThread(const ExitRecord& exit, bool ends_process) {
  last_release_by_tid_.erase(exit.task.tid);
  if (auto calls = calls_by_tid_.extract(exit.task.tid)) {
    for (Call& call : calls.mapped()) Abandon(call, exit.time);
  }
  if (!ends_process) return;
  if (const auto process = process_by_pid_.extract(exit.task.pid)) {
    const HeapChanges::Thread& changer = process.mapped().changer;
    changes_.End(changer.process, changer.key, ingest_.SinceStart(exit.time));
  }
}

bool ProbedCalls::Covers(TaskId task, Operation operation) const {
  if (operation == Operation::kMap) {
    const auto calls = calls_by_tid_.find(task.tid);
    return calls != calls_by_tid_.end() && std::ranges::any_of(calls->second, [](const Call& call) {
             return call.function->heap.empty();
           });
  }
  if (operation != Operation::kAllocate && operation != Operation::kReallocate) return false;
  const auto process = process_by_pid_.find(task.pid);
  return process != process_by_pid_.end() && process->second.has_probed_malloc &&
         ingest_.StateOf(task).process->recorded->get().key == process->second.changer.process;
}

}  // namespace cairn
