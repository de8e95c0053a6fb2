#include "runtimes/reading/native_reader.h"

#include <utility>

#include "runtimes/reading/reader.h"

struct cairn::NativeReader::State : cairn_reading {
  const Memory* memory;
};

// NOLINTBEGIN(readability-identifier-naming): memory.h has these names.
CAIRN_READER_INLINE void cairn_reading_copy(cairn_reading* walk, void* to, __u64 bytes,
                                            __u64 address) {
  const auto& memory = *static_cast<cairn::NativeReader::State*>(walk)->memory;
  if (!memory(cairn::ProcessAddress(address), {static_cast<uint8_t*>(to), bytes}))
    walk->has_failed = 1;
}

CAIRN_READER_INLINE __u64 cairn_reading_read(cairn_reading* walk, __u64 address, __u64 mask,
                                             int /*may_change*/) {
  const uint32_t had_failed = std::exchange(walk->has_failed, address % sizeof address);
  uint64_t word = 0;
  cairn_reading_copy(walk, &word, sizeof word, address);
  if (walk->has_failed != 0) word = 0;
  walk->has_failed |= had_failed;
  return word & mask;
}

CAIRN_READER_INLINE __u64 cairn_reading_frame_start(cairn_reading* /*walk*/, __u32 /*depth*/) {
  return 0;
}
// NOLINTEND(readability-identifier-naming)

namespace cairn {

NativeReader::NativeReader() : state_(std::make_unique<State>()) {}

NativeReader::~NativeReader() = default;

std::span<const uint64_t> NativeReader::Read(const cairn_interpreter& process, const Thread& thread,
                                             Memory memory) {
  State& walk = *state_;
  walk.memory = &memory;
  walk.process = process;
  walk.pid = thread.pid;
  walk.thread_pointer = thread.pointer;
  walk.futex = thread.futex;
  walk.is_first_thread = thread.is_first ? 1 : 0;
  walk.wants_name = thread.is_first ? 0 : 1;
  walk.stack_start = thread.stack.start.value;
  walk.stack_end = thread.stack.end.value;
  walk.room = CAIRN_READING_MOST_WORDS;
  const uint32_t words = cairn_read_thread(&walk);
  return {reinterpret_cast<const uint64_t*>(walk.words), words};
}

}  // namespace cairn
