#pragma once

#include <linux/filter.h>

#include <atomic>
#include <cstddef>

#include "runtimes/reading/format.h"
#include "shim/allocators.h"
#include "unwind/fast/fast_format.h"

// The memory that the shim and the recorder share. Each thread writes to a lane of its own, so none
// waits for another, and one that is killed leaves nothing half done.
namespace cairn::heap {

// The recorder finds this in the shim's image by its mark, and fills it in.
struct ShimSettings {
  char mark[32];
  char shim_path[256];
  // This lies in the recorder's /proc folder, which another process may get once that is gone. So
  // the shim checks what it finds there.
  char session_path[48];
  uint64_t session_device;
  uint64_t session_inode;
  uint32_t session_owner;
  uint32_t recorder_filters;  // Of seccomp. Every traced process has these too.
};
#define CAIRN_SHIM_SETTINGS_MARK "cairn shim settings go here"

inline constexpr uint32_t kMaxLanes = 16384;
// A thread starts with its lane's small ring, and moves to a large one if it proves busy.
inline constexpr size_t kSmallRingBytes = 128 << 10;
inline constexpr size_t kLargeRingBytes = 4 << 20;
inline constexpr uint32_t kLargeRings = 16;
// Each side tells the other of its progress this many times in a ring's length.
inline constexpr uint32_t kStepsInRing = 8;
inline constexpr size_t kCacheLineBytes = 64;
// A ring's lines were last in the other side's cache.
inline constexpr size_t kPrefetchBytes = 8 * kCacheLineBytes;

// The interpreter of a process. It has no code if there is none.
struct InterpreterOffer {
  bool HasCode(uint64_t address) const { return address - code_start < code_end - code_start; }

  cairn_interpreter process;
  uint64_t code_start;
  uint64_t code_end;
  // The addresses of PyGILState_GetThisThreadState and _PyMem_GetCurrentAllocatorName, or zeros.
  uint64_t find_own_thread;
  uint64_t name_allocator;
  // A JVM may free the code of a thread's frames as soon as the thread goes on.
  uint64_t always_waits;
};

struct Lane {
  // Both count the bytes since the lane was claimed.
  alignas(kCacheLineBytes) std::atomic<uint64_t> written;
  alignas(kCacheLineBytes) std::atomic<uint64_t> read;
  std::atomic<uint32_t> waiting;     // A futex, set by a writer that waits for `read` to grow.
  std::atomic<uint32_t> large_ring;  // Its index plus one. It changes only while the lane is empty.
  InterpreterOffer offer;            // The recorder sets it while the thread waits at a hand-over.
};

// The last programs that traced processes started, so that the recorder can warn of those whose
// allocator the shim cannot see.
struct StartedPrograms {
  static constexpr uint32_t kKept = 256;

  struct Entry {
    std::atomic<uint32_t> number;  // From 1. It is set last.
    char path[508];                // Absolute, or else a name to look for in PATH.
  };
  std::atomic<uint32_t> count;
  Entry entries[kKept];
};

// Why some allocations or releases are not seen.
enum class Gap : uint8_t {
  kNone,
  // The subject of these is a program.
  kRefusedBySeccomp,
  kUnknownSeccomp,
  kStrictSeccomp,
  kNoRoom,
  kClearedPreload,
  // A library.
  kPreloadedAhead,
  kNotRedirected,
  // A function, and the name of one of kRuntimes.
  kUnknownCall,
  kRuntime,
};

struct Gaps {
  static constexpr uint32_t kKept = 80;

  struct Entry {
    std::atomic<Gap> gap;  // It is set last.
    char subject[47];
  };
  std::atomic<uint32_t> count;
  Entry entries[kKept];
};

// The seccomp filters of a process that has started a program, which inherits them.
struct PassedFilters {
  static constexpr uint32_t kLength = 8192;

  std::atomic<bool> taken;
  std::atomic<uint32_t> count;  // Of filters. It is set last.
  uint32_t length;
  sock_filter code[kLength];
};

struct Session {
  Gaps gaps;  // In the first page, for a process that has no room for more.
  // A robust futex: the kernel clears the thread ID in it however the recorder ends.
  std::atomic<uint32_t> recorder;
  uint32_t max_depth;
  uint32_t wants_command_lines;
  uint32_t uses_cycle_counter;  // Otherwise ticks are nanoseconds of CLOCK_MONOTONIC.
  uint32_t sample_interval;     // In bytes. With zero, every change is sent.

  alignas(kCacheLineBytes) std::atomic<uint32_t> bell;  // A futex, set to wake the recorder.
  std::atomic<uint32_t> is_bell_mute;  // A process may set the bell, but may not wake anyone.
  std::atomic<uint32_t> last_generation;
  std::atomic<uint32_t> lanes_used;
  std::atomic<uint32_t> untraced_programs;
  std::atomic<uint64_t> lost;
  std::atomic<uint64_t> last_seed;
  // As in SampledTotals.
  std::atomic<uint64_t> sampled_count;
  std::atomic<uint64_t> sampled_bytes;
  // A thread claims these; the recorder frees them once the thread is gone.
  std::atomic<uint8_t> large_ring_taken[kLargeRings];
  std::atomic<uint8_t> lane_taken[kMaxLanes];
  StartedPrograms programs;
  PassedFilters filters[16];
  Lane lanes[kMaxLanes];
  cairn_fast_tables tables;
};

// The file is the Session and then the rings. A process maps only the segments that it uses.
inline constexpr size_t kSegmentBytes = 20 << 20;
static_assert(sizeof(Session) <= kSegmentBytes && sizeof(Gaps) <= kPageSize);
static_assert(kSegmentBytes % kLargeRingBytes == 0 && kLargeRingBytes % kSmallRingBytes == 0);

// The first lanes' rings come before the large ones, so that most processes map few segments.
inline constexpr uint32_t kEarlyLanes = kLargeRingBytes / kSmallRingBytes;

constexpr size_t LargeRingOffset(uint32_t ring) {
  return kSegmentBytes + (ring + 1) * kLargeRingBytes;
}

constexpr size_t SmallRingOffset(uint32_t lane) {
  return kSegmentBytes + lane * kSmallRingBytes +
         (lane < kEarlyLanes ? 0 : kLargeRings * kLargeRingBytes);
}

inline constexpr size_t kSegments = SmallRingOffset(kMaxLanes - 1) / kSegmentBytes + 1;

enum class RecordType : uint8_t {
  // These have a time.
  kThread,        // A ThreadInfo follows. It opens a lane, and may be repeated.
  kWalked,        // A change. Frames follow, as for kFrames.
  kDepthLimited,  // The same, for a stack that was too deep.
  kRepeated,      // A change whose stack is the one in `slot`.
  kHandedOver,    // A change. A HandOverInfo follows.
  kStackless,     // A change that needs no stack.
  // These prepare the next change.
  kFrames,      // Keeps the lane's outermost `kept` frames, and adds those that follow.
  kStackPiece,  // The stack's bytes at `address`.
  kPoolName,
  // These three come only from a process that has an interpreter.
  kFrameStarts,  // As kFrames, but with the stack pointer of each frame.
  kSection,  // The words from `address` on of a section of `bytes` words, which holds from now on.
  kSectionStep,       // The section's first frame has moved to the offset in `bytes`.
  kCount,             // It is a sample, and stands for so many allocations as `bytes` says.
  kCommandLinePiece,  // So many `bytes` of it follow. The pieces come before the first kThread.
  kWrap,  // The next record is at the start of the ring. Only the first word is written.
};

struct Record {
  RecordType type;
  Operation operation;
  uint16_t words;  // That follow it.
  uint16_t kept;
  uint16_t slot;  // Where to note a walked stack for kRepeated; kStackSlots for nowhere.
  uint64_t ticks;
  uint64_t address;
  uint64_t bytes;
};

inline constexpr uint16_t kStackSlots = 128;
inline constexpr uint32_t kMaxRecordWords = 512;
inline constexpr size_t kMaxPoolNameBytes = 64;
inline constexpr size_t kCommandLineBytes = (32 << 10) + 1;  // The last shows that it was cut.
inline constexpr size_t kMaxStackCopyBytes = 8 << 20;

struct ThreadInfo {
  uint32_t pid;
  uint32_t tid;
  uint64_t image;  // Differs after each fork and exec.
  char name[16];
};

struct HandOverInfo {
  uint64_t registers[CAIRN_FAST_REGISTERS];
  uint64_t pc;
  uint64_t stuck_at;  // Where the fast walker stopped.
  uint32_t unknown_registers;
  uint32_t generation;
  uint32_t limited;  // The copy may end before the top of the stack.
  uint32_t waits;    // The thread stands still until the recorder has read this.
};

}  // namespace cairn::heap
