#pragma once

#include "capture/events/tracer.h"

namespace cairn {

class OutputFile;

struct RecordTotals {
  Nanoseconds duration = 0;
  uint64_t events = 0;
  uint64_t stacks = 0;
  uint64_t broken = 0;
  uint64_t lost = 0;
  std::string lost_parts;  // Those of the lost that are no whole events.
  std::optional<Nanoseconds> unsampled_cpu;
  uint64_t file_bytes = 0;
};

// The parts of a session that its keeper may use. All of them outlive it.
struct KeeperContext {
  Ingest& ingest;
  std::span<const std::unique_ptr<Tracer>> tracers;
  std::span<Probe> probes;
  OutputFile* output = nullptr;  // Null for the agent, which has no one file.
};

// Decides what becomes of the events that a session records: they go to a file, to the flight
// recorder's memory, or to the agent. The replay thread owns it. Times count from the start.
class Keeper {
 public:
  virtual ~Keeper() = default;

  // The recording has begun, and so has any command.
  virtual void Start() {}
  // After each batch. All records up to `time` have been replayed.
  virtual void Advance(Nanoseconds time) = 0;
  // Twice a second.
  virtual void Flush() {}
  // SIGUSR2 has come at this time, and RecordOptions::takes_save_signal is set.
  virtual void Save(Nanoseconds /*time*/) {}
  // A program has asked for that, through cairn/span.h.
  virtual void SaveForProgram(Nanoseconds /*time*/, const std::string& /*reason*/) {}
  // This signal has ended the command.
  virtual void NoteKilled(int /*signal*/) {}
  // No record follows, and the tracers have added their open events.
  virtual void Finish(Nanoseconds end) = 0;
  virtual RecordTotals Totals() const { return {}; }
  // Any thread may ask this.
  virtual bool WantsToEnd() const { return false; }
};

}  // namespace cairn
