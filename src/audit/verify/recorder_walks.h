#pragma once

#include "audit/verify/traced_process.h"
#include "ingest/ingest.h"
#include "unwind/fast/native_fast_walker.h"

namespace cairn::verify {

// Takes stacks as `record` does, through its own code and with its own budgets: the fast walker
// first, a hand-over if that does not finish, and then the checks and audits.
class RecorderWalks {
 public:
  struct Result {
    Walk walk;
    bool was_fast = false;
  };

  explicit RecorderWalks(const SearchPaths& paths);

  Result Take(pid_t thread, const Registers& registers, const TracedProcess& process);

 private:
  void AnnounceIfChanged(const TracedProcess& process);

  ProfileBuilder builder_;
  Ingest ingest_;
  MappedFile table_memory_;
  MappedFile excerpt_memory_;
  ExcerptTables excerpts_;
  WalkerTables tables_;
  NativeFastWalker fast_;
  absl::flat_hash_map<pid_t, uint32_t> announced_;  // The generation of each process.
};

}  // namespace cairn::verify
