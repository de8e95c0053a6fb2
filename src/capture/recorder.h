#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "capture/command.h"
#include "capture/events/recipe.h"
#include "ingest/segments/segment_writer.h"

namespace cairn {

enum class CaptureChoice : uint8_t { kAuto, kKernel, kCopy };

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

struct RecordOptions {
  std::string output;
  // Whom to record: a command, running processes, or all processes with or without a command.
  std::vector<std::string> command;
  std::vector<uint32_t> pids;
  bool all_processes = false;

  std::vector<WantedEvent> events;
  bool heap = false;
  uint64_t heap_sample_bytes = 0;       // With zero, every allocation is recorded.
  std::vector<std::string> allocators;  // See ParseAllocator.
  uint32_t frequency = 999;
  Nanoseconds delay = 0;
  std::optional<Nanoseconds> duration;  // After the delay.
  CaptureChoice capture = CaptureChoice::kAuto;
  IngestOptions ingest;
  SegmentLimits segment_limits;
  // These two are called by one thread at a time, which is not always the same.
  std::function<void(const std::string&)> warn;
  std::function<void(const RecordTotals&)> on_progress;  // May be empty.
};

// Records until the command or the processes end, or the time is up. Signals go to the command;
// without one they end the recording. `on_written` is called once the file is complete. Returns
// how the command ended, once it has, or else success.
Command::Exit Record(const RecordOptions& options,
                     const std::function<void(const RecordTotals&)>& on_written);

}  // namespace cairn
