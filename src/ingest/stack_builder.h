#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "ingest/labels.h"
#include "ingest/module_catalog.h"
#include "ingest/task_table.h"

namespace cairn {

struct StackCounts {
  uint64_t walked = 0;
  uint64_t broken = 0;
};

// Turns a raw stack into an interned one: walks it if need be, checks it, and teaches the fast
// walker what it did not know.
class StackBuilder {
 public:
  StackBuilder(ProfileBuilder& builder, ModuleCatalog& modules)
      : builder_(builder), modules_(modules), label_frames_(builder, modules) {}

  StackId Build(const StackRecord& record, ThreadState& thread);
  const StackCounts& counts() const { return counts_; }

 private:
  class ProcessCode;

  StackEnd Take(const FastWalk& walk, ProcessCode& code);
  StackEnd Take(const CallChain& chain, ProcessCode& code);
  StackEnd Take(const HandOver& hand_over, ProcessCode& code);
  void Publish(const HandOver& hand_over, const Walk& walk, ProcessCode& code);

  StackId Intern(StackEnd end, bool check_calls, ProcessCode& code, RecentStack& recent);
  FrameId FrameOf(uint64_t packed, bool in_kernel, ProcessCode& code);
  void Audit(uint64_t packed, ProcessCode& code);
  void AuditIfHot(const RecentStack& recent, ProcessCode& code);
  bool IsPlausibleCall(const RecentStack::Level& caller, const RecentStack::Level& callee,
                       ProcessCode& code);

  ProfileBuilder& builder_;
  ModuleCatalog& modules_;
  // The stack being built, innermost first: kernel_depth_ addresses, then packed user frames.
  std::vector<uint64_t> frames_;
  size_t kernel_depth_ = 0;
  std::vector<FoundLabel> labels_;
  LabelFrames label_frames_;
  StackCounts counts_;
  absl::flat_hash_map<Frame, FrameId> frame_ids_;
  absl::flat_hash_set<std::pair<FrameId, FrameId>> plausible_calls_;
  absl::flat_hash_set<const ModuleRules*> walked_modules_;
  absl::flat_hash_set<FastTables*> fast_tables_;
  std::vector<uint8_t> leaf_counts_;  // By FrameId.
  Nanoseconds next_audit_ = 0;
};

}  // namespace cairn
