#pragma once

#include <functional>
#include <memory>

#include "machine/cache/fact_cache.h"
#include "symbols/namer.h"

namespace cairn {

// Answers from the cache's entry for this key, and calls `open` only for an address that the entry
// lacks. It adds the new names when it is destroyed, unless some debug info could not be read, or
// `is_unchanged` says that the files no longer have the content that the key stands for.
std::unique_ptr<Namer> OpenCachedNamer(FactCache& cache, std::string key,
                                       std::function<std::unique_ptr<Namer>()> open,
                                       std::function<bool()> is_unchanged);

}  // namespace cairn
