#pragma once

#include "capture/recorder.h"
#include "flight/trigger.h"

namespace cairn {

struct FlightOptions {
  Nanoseconds keep = 0;
  uint64_t most_bytes = 256 << 20;
  std::vector<TriggerSpec> triggers;
  Nanoseconds trigger_pause = 0;  // After a trigger has saved, it rests this long.
  uint64_t most_triggered_saves = 100;
  // Called on a thread of its own, when a numbered file is complete.
  std::function<void(const std::string& path, const std::string& reason, const RecordTotals&)>
      on_saved;
};

// Makes the recording hold only its last seconds, in memory. SIGUSR2 or a trigger saves them in a
// numbered file, and the end in the recording's own. Both options must outlive the recording.
void KeepLastSeconds(const FlightOptions& flight, RecordOptions& options);

}  // namespace cairn
