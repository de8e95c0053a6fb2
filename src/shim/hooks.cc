// What happens on each call to an allocator function. Nothing here allocates or takes a lock.
#include <sys/auxv.h>

#include <csignal>

#include "shim/originals.h"
#include "shim/process.h"
#include "shim/system.h"
#include "shim/tracer.h"

namespace cairn::heap {
namespace {

struct ThreadState {
  Tracer* tracer;
  uint32_t image;  // That the tracer belongs to.
  bool is_initial;
  bool sending;
  // The call in progress. What an allocator asks of another is not the program's doing.
  const Call* inside;
  // Operators new and delete run the program's code and throw, so nothing may stay set across them:
  // these two only excuse the one call through which they do their work.
  bool in_new;
  uint64_t deleting;
  Change block_for_new;
  uint64_t last_block;
};

thread_local ThreadState t_thread;
enum class Setup : uint8_t { kNotBegun, kBegun, kDone } g_setup;

// Other libraries' constructors may allocate before this one's turn.
__attribute__((constructor, noinline)) void SetUp() {
  if (g_setup != Setup::kNotBegun) return;
  g_setup = Setup::kBegun;
  const int saved_errno = errno;
  t_thread.is_initial = true;
  FindOriginals();
  JoinSession();
  if (g_session != nullptr) StartImage();
  errno = saved_errno;
  g_setup = Setup::kDone;
}

uint64_t Forward(const Call& call) {
  using Function = uint64_t(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
  const uint64_t* arguments = call.arguments;
  Function* original = At<Function>(g_originals[call.hook]);
  if (original == nullptr) return 0;
  return original(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                  arguments[5]);
}

__attribute__((noinline)) Tracer* OpenTracer(ThreadState& thread) {
  const uint32_t image = StartImage();
  // A child of vfork borrows its parent's thread, which would be left with a dead task's lane.
  if (SystemCall(SYS_getpid) != g_image->own_pid) return nullptr;
  // The kernel leaves random bytes above the first stack; other threads have their variables there.
  thread.tracer =
      Tracer::Open(thread.is_initial ? getauxval(AT_RANDOM) : reinterpret_cast<uint64_t>(&thread));
  thread.image = image;
  return thread.tracer;
}

void Send(ThreadState& thread, const Change& change, const Origin& origin,
          const char* pool = nullptr) {
  if (thread.sending) {  // A signal handler interrupted this function.
    ++g_session->lost;
    return;
  }
  thread.sending = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  Tracer* tracer = thread.tracer;
  if (tracer == nullptr || thread.image != g_image->id.load(std::memory_order_relaxed)) {
    tracer = OpenTracer(thread);
  }
  if (tracer == nullptr) {
    ++g_session->lost;
  } else {
    if (pool != nullptr) tracer->SendPoolName(pool);
    tracer->Send(change, origin);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread.sending = false;
}

// The stack is that of the original function as it is entered.
void Send(ThreadState& thread, const Change& change, const Call& call) {
  if (change) Send(thread, change, {&call, g_originals[call.hook], call.SpAtEntry()});
}

// A signal handler may have jumped out of the call, which then never ended.
__attribute__((noinline)) bool IsStillInside(ThreadState& thread, const Call& call) {
  if (&call < thread.inside) return true;
  stack_t alternate{};
  SystemCall(SYS_sigaltstack, 0, &alternate);
  if ((alternate.ss_flags & SS_ONSTACK) != 0) return true;
  if (thread.sending && thread.tracer != nullptr) thread.tracer->Recover();
  thread.sending = false;
  thread.inside = nullptr;
  return false;
}

void OnPoolEvent(ThreadState& thread, const Call& call) {
  if (const Change change = ChangeInPool(call.arguments)) {
    Send(thread, change, {&call, call.CallSite(), call.SpInCaller()},
         At<const char>(call.arguments[1]));
  }
}

uint64_t OnNew(ThreadState& thread, const Call& call) {
  if (thread.in_new) return Forward(call);
  thread.in_new = true;
  thread.block_for_new = {};
  thread.last_block = 0;
  const uint64_t result = Forward(call);
  thread.in_new = false;
  // An operator that adds a header frees the block that it got, not the one that it gave.
  const Change inner = thread.block_for_new;
  thread.block_for_new = {};
  if (inner && inner.address != result) {
    Send(thread, inner, call);
  } else if (result != thread.last_block) {
    Send(thread, ChangeAfter(Shape::kNew, call.arguments, result), call);
  }
  thread.last_block = result;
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

uint64_t OnCall(ThreadState& thread, Shape shape, const Call& call) {
  const uint64_t* arguments = call.arguments;
  if (shape == Shape::kMmap && (thread.in_new || IsInAllocator(call.return_address))) {
    return Forward(call);
  }
  thread.inside = &call;
  if (shape != Shape::kFree || arguments[0] != thread.deleting) {
    Send(thread, ChangeBefore(shape, arguments), call);
  }
  const uint64_t result = Forward(call);
  uint64_t block = result;
  if (shape == Shape::kPosixMemalign) {
    block = static_cast<int>(result) == 0 ? *At<uint64_t>(arguments[0]) : 0;
  }
  if (thread.in_new && shape <= Shape::kPosixMemalign) {
    thread.in_new = false;
    thread.block_for_new = ChangeAfter(shape, arguments, block);
  } else if (shape != Shape::kFree) {
    thread.last_block = block;
    Send(thread, ChangeAfter(shape, arguments, block), call);
  }
  thread.inside = nullptr;
  return result;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the entry stubs call it.
extern "C" __attribute__((flatten)) uint64_t cairn_dispatch(const Call& call) {
  if (g_setup == Setup::kNotBegun) SetUp();
  if (g_session == nullptr || !HasRecorder(*g_session)) return Forward(call);
  ThreadState& thread = t_thread;
  const Shape shape = kAllocators[call.hook].shape;
  if (shape == Shape::kPool) {
    OnPoolEvent(thread, call);
    return 0;
  }
  if (thread.inside != nullptr && IsStillInside(thread, call)) {
    if (thread.sending) ++g_session->lost;
    return Forward(call);
  }
  switch (shape) {
    case Shape::kMalloc: return OnCall(thread, Shape::kMalloc, call);
    case Shape::kFree: return OnCall(thread, Shape::kFree, call);
    case Shape::kNew: return OnNew(thread, call);
    case Shape::kDelete: return OnDelete(thread, call);
    default: return OnCall(thread, shape, call);
  }
}

}  // namespace cairn::heap
