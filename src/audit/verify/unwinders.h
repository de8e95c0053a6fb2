#pragma once

#include "audit/verify/call_stack.h"
#include "audit/verify/traced_process.h"
#include "audit/verify/verify.h"
#include "base/mapped_file.h"
#include "unwind/fast/native_fast_walker.h"

namespace cairn::verify {

// A thread at one instruction.
struct Moment {
  pid_t thread;
  const Registers& registers;
  const TracedProcess& process;
  const CallStack& truth;
};

// The unwinders that are being scored. The first is "auto".
class Unwinders {
 public:
  enum class Kind : uint8_t { kRules, kFramePointers, kShadow };
  struct One {
    std::string name;
    Kind kind = Kind::kRules;
    SourceList sources;
  };

  // Throws a UsageError for an unknown name, and an Error if wanted hardware is absent.
  Unwinders(const Options& options, TracedModules& modules);

  const std::deque<One>& all() const { return all_; }
  Walk WalkWith(const One& unwinder, const Moment& moment);
  // Runs the fast walker, and teaches it as the recorder would. Absent if it hands over.
  std::optional<Walk> WalkFast(const Moment& moment, const Walk& full);

 private:
  Walk WalkShadow(const Moment& moment) const;

  TracedModules& modules_;
  bool hardware_shadow_;
  std::deque<One> all_;
  MappedFile table_memory_;
  FastTables tables_;
  NativeFastWalker fast_;
  absl::flat_hash_map<const ModuleRules*, size_t> corrections_;
};

}  // namespace cairn::verify
