// What happens on each call to an allocator function. Nothing here allocates, and only the loader's
// own calls take a lock.
#include "shim/hooks.h"

#include <sys/auxv.h>
#include <unwind.h>

#include <csignal>
#include <cstring>
#include <utility>

#include "shim/gaps.h"
#include "shim/loader.h"
#include "shim/originals.h"
#include "shim/process.h"
#include "shim/sampled_blocks.h"
#include "shim/sampler.h"
#include "shim/sanitizers.h"
#include "shim/shortcuts.h"
#include "shim/system.h"
#include "shim/tracer.h"

namespace cairn::heap {
namespace {

struct ThreadState {
  Tracer* tracer;
  uint32_t image;  // That the tracer belongs to.
  bool is_initial;
  bool sending;
  bool is_stopped;
  // The call in progress. What an allocator asks of another is not the program's doing.
  const Call* inside;
  uint64_t inside_hook;
  // Operators new and delete run the program's code and throw, so nothing may stay set across them:
  // these two only excuse the one call through which they do their work.
  bool in_new;
  uint64_t deleting;
  Change block_for_new;
  uint64_t last_block;  // Inverted, or a leak checker would take it for a reference.
  Sampler sampler;
};

constinit thread_local ThreadState t_thread = {};
bool g_is_sampling;
bool g_has_begun;
Module::Range g_rare_callers = {0, UINT64_MAX};
// A library was unloaded, or the program maps a file's code itself. The recorder's tables keep such
// code until other code takes its addresses, so from then on each new library needs new tables.
bool g_may_reuse_addresses;

// Other libraries' constructors may allocate before this one's turn.
__attribute__((constructor, noinline)) void SetUp() {
  if (g_has_begun) return;
  g_has_begun = true;
  const int saved_errno = errno;
  t_thread.is_initial = true;
  FindOriginals();
  JoinSession();
  if (g_session != nullptr) StartImage();
  g_is_sampling = g_session != nullptr && g_session->sample_interval != 0;
  if (g_is_sampling) StartSampledBlocks();
  AdoptFirstModules();
  errno = saved_errno;
  g_rare_callers = g_loader;
}

uint64_t Forward(const Call& call) {
  using Function = uint64_t(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
  const uint64_t* arguments = call.arguments;
  Function* original = At<Function>(g_hooks[call.hook].original);
  if (original == nullptr) return 0;
  return original(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                  arguments[5]);
}

// For the commonest calls: what is like malloc or free exists if it is called, and takes no more
// than three arguments.
uint64_t ForwardThree(const Call& call) {
  using Function = uint64_t(uint64_t, uint64_t, uint64_t);
  const uint64_t* arguments = call.arguments;
  return At<Function>(g_hooks[call.hook].original)(arguments[0], arguments[1], arguments[2]);
}

__attribute__((noinline)) Tracer* OpenTracer(ThreadState& thread) {
  const uint32_t image = StartImage();
  // The parent's thread would be left with a dead task's lane.
  if (!IsOwnProcess()) return nullptr;
  // The kernel leaves random bytes above the first stack; other threads have their variables there.
  thread.tracer =
      Tracer::Open(thread.is_initial ? getauxval(AT_RANDOM) : reinterpret_cast<uint64_t>(&thread),
                   thread.is_initial);
  thread.image = image;
  return thread.tracer;
}

Tracer* TracerOf(ThreadState& thread) {
  const bool is_open =
      thread.tracer != nullptr && thread.image == g_image->id.load(std::memory_order_relaxed);
  return is_open ? thread.tracer : OpenTracer(thread);
}

void Send(ThreadState& thread, const Change& change, const Origin& origin, uint64_t count,
          const char* pool = nullptr) {
  if (thread.sending) {  // A signal handler interrupted this function.
    ++g_session->lost;
    return;
  }
  thread.sending = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  Tracer* tracer = TracerOf(thread);
  if (tracer == nullptr) {
    ++g_session->lost;
  } else {
    if (pool != nullptr) tracer->SendPoolName(pool);
    if (count > 1) tracer->SendCount(count);
    tracer->Send(change, origin);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread.sending = false;
}

// The stack is that of the original function as it is entered.
void Send(ThreadState& thread, Change change, const Call& call) {
  if (!change) return;
  const uint64_t count = g_is_sampling ? thread.sampler.Weigh(change) : 1;
  if (count > 0)
    Send(thread, change, {&call, g_hooks[call.hook].original, call.SpAtEntry()}, count);
}

// A signal handler may have jumped out of the call, which then never ended.
__attribute__((noinline)) bool IsStillInside(ThreadState& thread, const Call& call) {
  if (&call < thread.inside || thread.is_stopped) return true;
  stack_t alternate{};
  if (SystemCall(SYS_sigaltstack, 0, &alternate) == kRefused && thread.sending) return true;
  if ((alternate.ss_flags & SS_ONSTACK) != 0) return true;
  if (thread.sending && thread.tracer != nullptr) thread.tracer->Recover();
  thread.sending = false;
  thread.inside = nullptr;
  return false;
}

void OnPoolEvent(ThreadState& thread, const Call& call) {
  if (const Change change = ChangeInPool(call.arguments); change && !thread.is_stopped) {
    Send(thread, change, {&call, call.CallSite(), call.SpInCaller()}, 1,
         At<const char>(call.arguments[1]));
  }
}

uint64_t OnNew(ThreadState& thread, const Call& call) {
  if (thread.in_new) return Forward(call);
  thread.in_new = true;
  thread.block_for_new = {};
  thread.last_block = ~uint64_t{0};
  const uint64_t result = Forward(call);
  thread.in_new = false;
  // An operator that adds a header frees the block that it got, not the one that it gave.
  const Change inner = thread.block_for_new;
  thread.block_for_new = {};
  if (inner && inner.address != result) {
    Send(thread, inner, call);
  } else if (~result != thread.last_block) {
    Send(thread, ChangeAfter(Shape::kNew, call.arguments, result), call);
  }
  thread.last_block = ~result;
  return result;
}

uint64_t OnDelete(ThreadState& thread, const Call& call) {
  if (call.arguments[0] == thread.deleting) return Forward(call);
  Send(thread, ChangeBefore(Shape::kDelete, call.arguments), call);
  thread.deleting = call.arguments[0];
  Forward(call);
  thread.deleting = 0;
  return 0;
}

uint64_t OnCall(ThreadState& thread, Shape shape, const Call& call, uint8_t skipped = 0) {
  const uint64_t* arguments = call.arguments + skipped;
  if (shape == Shape::kMmap && (arguments[2] & PROT_EXEC) != 0 &&
      (arguments[3] & MAP_ANONYMOUS) == 0) {
    g_may_reuse_addresses = true;
  }
  if (shape == Shape::kMmap && (thread.in_new || IsInAllocator(call.return_address))) {
    return Forward(call);
  }
  thread.inside = &call;
  thread.inside_hook = call.hook;
  if (shape != Shape::kFree || arguments[0] != thread.deleting) {
    Send(thread, ChangeBefore(shape, arguments), call);
  }
  const bool is_common = shape == Shape::kMalloc || shape == Shape::kFree;
  const uint64_t result = is_common ? ForwardThree(call) : Forward(call);
  uint64_t block = result;
  if (shape == Shape::kPosixMemalign) {
    block = static_cast<int>(result) == 0 ? *At<uint64_t>(arguments[0]) : 0;
  }
  if (shape == Shape::kStrdup && block != 0) {
    Send(thread, {Operation::kAllocate, block, std::strlen(At<const char>(block)) + 1}, call);
  } else if (thread.in_new && shape <= Shape::kPosixMemalign) {
    thread.in_new = false;
    thread.block_for_new = ChangeAfter(shape, arguments, block);
  } else if (shape != Shape::kFree) {
    thread.last_block = ~block;
    Send(thread, ChangeAfter(shape, arguments, block), call);
  }
  thread.inside = nullptr;
  return result;
}

uint64_t OnUnknownCall(const Call& call) {
  NoteGap(Gap::kUnknownCall, kAllocators[g_hooks[call.hook].allocator].symbol);
  return Forward(call);
}

bool IsTraced() { return g_session != nullptr && HasRecorder(*g_session); }

void NoteInnerCall(const ThreadState& thread, Shape shape, const Call& call) {
  if (thread.sending) ++g_session->lost;
  if (!g_is_sampling || thread.is_stopped || thread.inside_hook >= kShortcutCount) return;
  const bool is_of_regions = shape >= Shape::kMmap && shape <= Shape::kMprotect;
  if (!is_of_regions || !IsInAllocator(call.return_address)) CloseShortcuts();
}

uint64_t OnOwnCall(ThreadState& thread, Shape shape, const Call& call) {
  switch (shape) {
    case Shape::kMalloc: return OnCall(thread, Shape::kMalloc, call);
    case Shape::kFree: return OnCall(thread, Shape::kFree, call);
    case Shape::kNew: return OnNew(thread, call);
    case Shape::kDelete: return OnDelete(thread, call);
    case Shape::kUnknown: return OnUnknownCall(call);
    default: return OnCall(thread, shape, call, g_hooks[call.hook].skipped);
  }
}

uint64_t Dispatch(const Call& call) {
  if (!IsTraced()) return Forward(call);
  ThreadState& thread = t_thread;
  const Shape shape = g_hooks[call.hook].shape;
  if (shape == Shape::kPool) {
    OnPoolEvent(thread, call);
    return 0;
  }
  if (thread.inside != nullptr && IsStillInside(thread, call)) {
    NoteInnerCall(thread, shape, call);
    return Forward(call);
  }
  if (g_is_sampling) thread.sampler.BeginCall();
  const uint64_t result = OnOwnCall(thread, shape, call);
  if (g_is_sampling && !thread.in_new) thread.sampler.EndCall();
  return result;
}

// The recorder must hear of a change before any thread takes the generation that follows from it.
void AnnounceLoad(uint64_t top, const void* call) {
  Send(t_thread, {Operation::kLoad, top}, *static_cast<const Call*>(call));
  if (top != 0) ++g_image->loads;
  if (top == 0) g_may_reuse_addresses = true;
  if (g_may_reuse_addresses) g_image->needs_generation = true;
}

// A call from the loader, or any call before the shim is set up.
__attribute__((noinline)) uint64_t DispatchRare(const Call& call) {
  SetUp();
  if (!g_loader.Contains(call.return_address)) return Dispatch(call);
  if (IsTraced() && !t_thread.is_stopped) {
    if (IsUnloading()) AnnounceLoad(0, &call);
    AdoptNewModules(AnnounceLoad, &call);
  }
  const NoLeak excused;
  return Dispatch(call);
}

}  // namespace

bool PrepareThread() {
  SetUp();
  if (!IsTraced()) return false;
  if (!t_thread.sending) TracerOf(t_thread);
  return true;
}

void StopTracingThread() {
  t_thread.is_stopped = true;
  t_thread.inside = At<const Call>(alignof(Call));
}

// The unwinder calls this as an exception passes an entry stub, whose call then never returns.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" _Unwind_Reason_Code cairn_personality(int /*version*/, _Unwind_Action actions) {
  ThreadState& thread = t_thread;
  if ((actions & _UA_CLEANUP_PHASE) == 0 || thread.is_stopped) return _URC_CONTINUE_UNWIND;
  if (const Call* call = std::exchange(thread.inside, nullptr)) {
    const Shape shape = g_hooks[call->hook].shape;
    if (shape == Shape::kRealloc || shape == Shape::kReallocArray)
      Send(thread, {Operation::kRestore}, *call);
  }
  return _URC_CONTINUE_UNWIND;
}

// NOLINTNEXTLINE(readability-identifier-naming): the entry stubs call it.
extern "C" __attribute__((flatten)) uint64_t cairn_dispatch(const Call& call) {
  if (g_rare_callers.Contains(call.return_address)) [[unlikely]]
    return DispatchRare(call);
  return Dispatch(call);
}

}  // namespace cairn::heap
