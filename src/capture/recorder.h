#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "capture/command.h"
#include "capture/events/recipe.h"
#include "capture/footprint.h"
#include "capture/keeper.h"
#include "capture/signal_watch.h"
#include "ingest/segments/segment_writer.h"

namespace cairn {

enum class CaptureChoice : uint8_t {
  kAuto,
  kKernel,
  kCopy,
  kKernelIfSafe,  // Unlike kKernel, it fails on a kernel that may freeze.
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
  // If it is empty, all events go to the file.
  std::function<std::unique_ptr<Keeper>(const KeeperContext&)> make_keeper;
  bool takes_save_signal = false;  // SIGUSR2 is for the keeper, and not for the command.
  Footprint footprint;
  // Any thread may call these two.
  std::function<void(const std::string&)> warn;
  std::function<void(const RecordTotals&)> on_progress;  // May be empty.
};

// Records until the command or the processes end, or the time is up. Signals go to the command;
// without one they end the recording. `on_written` is called once the file is complete. Returns
// how the command ended, once it has, or else success.
Command::Exit Record(const RecordOptions& options,
                     const std::function<void(const RecordTotals&)>& on_written);

// Readies this process for recording: its priority, its limits and its heap.
void PrepareToRecord();
// Records until a signal asks to stop, which gives true, or until the keeper wants to end. There is
// no command and no file.
bool RecordForKeeper(const RecordOptions& options, SignalWatch& signals);

}  // namespace cairn
