#pragma once

#include <vector>

#include "base/byte_reader.h"
#include "base/clock.h"
#include "ingest/records.h"

namespace cairn {

class RecordQueue;

// Whose record it is, for DeferredProcesses.
struct RecordSubject {
  enum class Role : uint8_t {
    kBirth,
    kChange,  // Of its name, program or mappings.
    kExit,    // Of its main thread.
    kNeed,    // A sample, or anything else that must be replayed now.
    kOfAll,   // It bears on every process.
  };

  Role role = Role::kOfAll;
  uint32_t pid = 0;
  uint32_t parent = 0;  // For a birth.
};

// Something that fills with records while a recording runs. Two threads use it at once: one drains
// it, and the other replays what was drained, in batches. Only the second may touch the Ingest.
class RecordSource {
 public:
  virtual ~RecordSource() = default;

  // On the draining thread. Nothing is being replayed during Start.
  // One of the descriptors becomes readable when Drain should be called soon.
  virtual std::vector<int> Descriptors() const { return {}; }
  // The same, for rings that signal each record and are far from full by then. While records keep
  // coming, these are drained only once for each batch.
  virtual std::vector<int> PatientDescriptors() const { return {}; }
  virtual void Start() {}
  virtual void Stop() {}
  // The command has been stopped by a signal, and its records up to then are replayed.
  virtual void NoteCommandStopped() {}
  // The CPU has come online, for the first time or again. `tasks` are all that are recorded now.
  // Nothing is being replayed. Throws an Error if it cannot be recorded.
  virtual void AddCpu(int /*cpu*/, std::span<const TaskId> /*tasks*/) {}
  // Moves the waiting records to the queue, which hands them back to Deliver in time order.
  virtual void Drain(RecordQueue& queue) = 0;

  // On the replay thread.
  virtual void BeginBatch() {}
  virtual RecordSubject SubjectOf(Bytes /*record*/) const { return {}; }
  virtual void Deliver(Bytes /*record*/) {}
  // Only for a source that keeps its records where they are; see RecordQueue::Interleave.
  virtual void DeliverUpTo(Nanoseconds /*time*/) {}
  virtual void EndBatch(Nanoseconds /*time*/) {}
  // After the last batch.
  virtual void Finish(Nanoseconds /*end*/) {}
};

}  // namespace cairn
