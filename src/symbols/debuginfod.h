#pragma once

#include <memory>
#include <string>

#include "binary/elf_image.h"

namespace cairn {

// Whether the user named debug servers, in DEBUGINFOD_URLS.
bool HasDebugServers();

struct Download {
  std::unique_ptr<ElfImage> image;
  std::string failure;      // Empty if there are no servers.
  bool is_missing = false;  // The servers answered that they lack it, which is common.
};

// Gets the debug file with this build ID from the servers, or from their cache on this machine. It
// tells of slow downloads on standard error. All of them together get a minute, or
// DEBUGINFOD_MAXTIME seconds.
Download DownloadDebugImage(const std::string& build_id, std::string_view name);

}  // namespace cairn
