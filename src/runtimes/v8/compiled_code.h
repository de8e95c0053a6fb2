#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_set.h>

#include "base/clock.h"
#include "runtimes/v8/functions.h"

namespace cairn::v8 {

// The machine code that V8 has made of one function.
struct Code {
  struct Inlining {
    Position call;
    std::shared_ptr<const Function> function;
  };

  bool IsOf(const Function& function) const;
  // Innermost first.
  std::vector<RuntimeFrame> FramesAt(uint64_t address,
                                     const std::shared_ptr<const Function>& function) const;

  uint64_t header = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  std::pair<uint64_t, uint64_t> tables;
  uint64_t edition = 0;  // It differs from that of the same function's earlier code.
  // It was still there at the first time. Before the second, other code of its function may have
  // been.
  Nanoseconds confirmed = 0;
  Nanoseconds sure_from = 0;
  // Optimised code has these three.
  std::optional<uint64_t> key;
  PositionTable positions;
  std::vector<Inlining> inlinings;
  // Maglev's has this instead of the last two: the frames at some offsets, innermost first.
  std::vector<std::pair<uint32_t, std::vector<RuntimeFrame>>> exits;
  // Baseline code has these two. Each bytecode comes with where its machine code ends.
  std::optional<uint64_t> bytecodes_hash;
  std::vector<std::pair<uint32_t, int32_t>> bytecode_by_end;
};

// Finds, reads and keeps the code of one isolate.
class CompiledCode {
 public:
  CompiledCode(Heap& heap, Functions& functions) : heap_(heap), functions_(functions) {}

  // That which was at the address at that time, as far as can be told now. Null for a builtin or a
  // wrapper. The result lasts until the next call. Throws an Error if it is gone, or in doubt.
  const Code* At(uint64_t address, Nanoseconds time);
  // Whether ReadAhead has found none there.
  bool IsCodeless(uint64_t address) const { return codeless_.contains(address); }
  // Reads the code there while the process still has it, unless some is known already.
  void ReadAhead(uint64_t address);

 private:
  std::optional<uint64_t> FindHeader(uint64_t address);
  Object RecordOf(uint64_t header);
  std::pair<uint64_t, uint64_t> TablesOf(const Object& record) const;
  uint64_t EditionOf(const Object& record);
  bool IsStillThere(const Code& code);
  const Code* Confirm(Code& known, uint64_t address);
  const Code* Read(uint64_t address);
  void ReadOptimised(Code& code);
  void ReadExits(Code& code, const Object& data);
  void ReadBaseline(Code& code);

  Heap& heap_;
  Functions& functions_;
  absl::btree_map<uint64_t, Code> by_end_;
  absl::flat_hash_set<uint64_t> codeless_;  // Where ReadAhead has found none.
  size_t bytes_ = 0;
};

}  // namespace cairn::v8
