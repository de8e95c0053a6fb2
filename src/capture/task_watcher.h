#pragma once

#include <memory>

#include "capture/footprint.h"
#include "capture/record_queue.h"
#include "capture/target.h"
#include "ingest/ingest.h"

namespace cairn {

// Reports the target's forks, names, exits and executable mappings. They have rings of their own,
// so that no flood of samples can push them out. When it starts, it reports those that are there
// already.
std::unique_ptr<RecordSource> WatchTasks(const Target& target, FollowedTasks& followed,
                                         Ingest& ingest, const Footprint& footprint);

}  // namespace cairn
