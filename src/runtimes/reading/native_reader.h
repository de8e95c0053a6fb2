#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <span>

#include "base/address.h"
#include "runtimes/reading/format.h"

namespace cairn {

// The reader of reader.h, for a thread of another process that stands still.
class NativeReader {
 public:
  // It returns whether it could fill all the bytes.
  using Memory = absl::FunctionRef<bool(ProcessAddress, std::span<uint8_t>)>;
  struct Thread {
    uint32_t pid = 0;
    uint64_t pointer = 0;
    uint64_t futex = 0;    // The one that it waits for, or zero.
    bool is_first = true;  // Of its process.
    ProcessRange stack;
  };

  NativeReader();
  ~NativeReader();

  // A section, which lasts until the next call.
  std::span<const uint64_t> Read(const cairn_interpreter& process, const Thread& thread,
                                 Memory memory);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace cairn
