#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ingest/module_catalog.h"

namespace cairn {

enum class CaptureChoice : uint8_t { kAuto, kKernel, kCopy };

struct RecordOptions {
  std::string output;
  std::vector<std::string> command;
  uint32_t frequency = 999;
  std::optional<Nanoseconds> duration;
  CaptureChoice capture = CaptureChoice::kAuto;
  IngestOptions ingest;
  std::function<void(const std::string&)> warn;
};

struct RecordTotals {
  uint64_t events = 0;
  uint64_t stacks = 0;
  uint64_t broken = 0;
  uint64_t lost = 0;
  uint64_t file_bytes = 0;
};

// Records until the command ends, the time is up, or a signal asks to stop. `on_written` is called
// once the file is complete. Returns the command's exit status, once it has one.
int Record(const RecordOptions& options,
           const std::function<void(const RecordTotals&)>& on_written);

}  // namespace cairn
