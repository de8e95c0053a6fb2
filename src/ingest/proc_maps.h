#pragma once

#include <optional>
#include <vector>

#include "ingest/records.h"

namespace cairn {

struct ListedMapping {
  MapRecord record;  // Without a time.
  bool executable = false;
};

// What a live process has mapped now, in address order. It is empty if the process has gone.
std::vector<ListedMapping> ListMappings(uint32_t pid);

// Programs copy their code onto huge pages, and map those in its place. If this anonymous mapping
// of a live process is such a copy, returns the mapping of the file that it stands for.
std::optional<MapRecord> FindOriginalOfCopy(const MapRecord& copy);

}  // namespace cairn
