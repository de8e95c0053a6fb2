#pragma once

#include <memory>

#include "ingest/loaded_module.h"
#include "symbols/debug_files.h"

namespace cairn {

// The image may be null; a debug file can still name its frames. The sources must outlive the
// result.
std::unique_ptr<LoadedModule> LoadElfModule(std::unique_ptr<ElfImage> image,
                                            const ModuleIdentity& identity,
                                            const SourceList& sources, const SearchPaths& paths);

}  // namespace cairn
