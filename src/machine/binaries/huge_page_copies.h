#pragma once

#include <optional>

#include "machine/processes.h"

namespace cairn {

// Programs copy their code onto huge pages, and map those in its place. If this anonymous mapping
// is such a copy, returns the mapping of the file that it stands for.
std::optional<MapRecord> FindOriginalOfCopy(const MapRecord& copy, Processes& processes);

}  // namespace cairn
