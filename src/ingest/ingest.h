#pragma once

#include "ingest/module_catalog.h"
#include "ingest/records.h"
#include "ingest/stack_builder.h"
#include "ingest/task_table.h"

namespace cairn {

// Turns raw records into a profile. They come in time order, give or take AddressSpace::kHistory,
// from one thread.
class Ingest {
 public:
  Ingest(ProfileBuilder& builder, IngestOptions options)
      : builder_(builder),
        modules_(builder, std::move(options)),
        tasks_(builder),
        stacks_(builder, modules_) {}

  ProfileBuilder& builder() { return builder_; }
  ModuleCatalog& modules() { return modules_; }
  const StackCounts& stack_counts() const { return stacks_.counts(); }

  // Event times are stored as the time since this moment.
  void SetStart(Nanoseconds start) { start_ = start; }
  Nanoseconds SinceStart(Nanoseconds time) const { return time > start_ ? time - start_ : 0; }

  void Add(const MapRecord& record);
  void Add(const ForkRecord& record);
  void Add(const NameRecord& record);
  void Add(const ExitRecord& record) { tasks_.Add(record); }
  void Add(const DetailsRecord& record) { tasks_.Add(record); }

  ThreadId ThreadOf(TaskId task) { return tasks_.IdOf(task); }
  bool UsesLabels(TaskId task) { return !tasks_.Find(task).process->labelled.empty(); }
  const ThreadState& StateOf(TaskId task) { return tasks_.Find(task); }
  StackId StackOf(const StackRecord& record) {
    return stacks_.Build(record, tasks_.Find(record.task));
  }
  void AddEvent(KindId kind, const StackRecord& record, uint32_t cpu,
                std::span<const int64_t> values);
  void AddLoss(KindId kind, Nanoseconds time, uint64_t count) {
    builder_.AddLoss({kind, SinceStart(time), count});
  }

 private:
  bool IsSectionOfImage(const MapRecord& record);

  ProfileBuilder& builder_;
  ModuleCatalog modules_;
  TaskTable tasks_;
  StackBuilder stacks_;
  Nanoseconds start_ = 0;
};

}  // namespace cairn
