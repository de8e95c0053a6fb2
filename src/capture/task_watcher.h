#pragma once

#include <memory>

#include "capture/perf_event.h"
#include "capture/record_queue.h"
#include "ingest/ingest.h"

namespace cairn {

// Reports the target's forks, names, exits and executable mappings. They have rings of their own,
// so that no flood of samples can push them out.
std::unique_ptr<RecordSource> WatchTasks(const Target& target, Ingest& ingest);

}  // namespace cairn
