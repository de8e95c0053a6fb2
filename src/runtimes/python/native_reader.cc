#include "runtimes/python/native_reader.h"

#include <utility>

#include "runtimes/python/reader.h"

struct cairn::python::NativeReader::State : cairn_python_walk {
  const Memory* memory;
};

// NOLINTBEGIN(readability-identifier-naming): objects.h has these names.
CAIRN_READER_INLINE void cairn_python_copy(cairn_python_walk* walk, void* to, __u64 bytes,
                                           __u64 address) {
  const auto& memory = *static_cast<cairn::python::NativeReader::State*>(walk)->memory;
  if (!memory(cairn::ProcessAddress(address), {static_cast<uint8_t*>(to), bytes}))
    walk->has_failed = 1;
}

CAIRN_READER_INLINE __u64 cairn_python_read(cairn_python_walk* walk, __u64 address, __u64 mask,
                                            int /*may_change*/) {
  const uint32_t had_failed = std::exchange(walk->has_failed, address % sizeof address);
  uint64_t word = 0;
  cairn_python_copy(walk, &word, sizeof word, address);
  if (walk->has_failed != 0) word = 0;
  walk->has_failed |= had_failed;
  return word & mask;
}
// NOLINTEND(readability-identifier-naming)

namespace cairn::python {

NativeReader::NativeReader() : state_(std::make_unique<State>()) {}

NativeReader::~NativeReader() = default;

std::span<const uint64_t> NativeReader::Read(const cairn_python_process& process,
                                             const Thread& thread, Memory memory) {
  State& walk = *state_;
  walk.memory = &memory;
  walk.process = process;
  walk.pid = thread.pid;
  walk.thread_pointer = thread.pointer;
  walk.futex = thread.futex;
  walk.wants_name = thread.wants_name ? 1 : 0;
  walk.room = CAIRN_PYTHON_MOST_WORDS;
  const uint32_t words = cairn_python_read_thread(&walk);
  return {reinterpret_cast<const uint64_t*>(walk.words), words};
}

}  // namespace cairn::python
