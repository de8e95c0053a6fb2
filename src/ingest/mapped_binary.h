#pragma once

#include <deque>
#include <memory>

#include "base/root_folder.h"
#include "ingest/records.h"

namespace cairn {

// The root folder of a process; Cairn's own if the process has gone.
FileDescriptor OpenRootOf(uint32_t pid);

// The roots of recorded processes that see other mounts than Cairn does. A short-lived process is
// gone before its files are opened, so the latest roots are kept.
class ForeignRoots {
 public:
  using Root = std::shared_ptr<const FileDescriptor>;

  struct Opened {
    FileDescriptor file;
    Root root;  // Null for Cairn's own.
  };
  // As OpenMappedBinary.
  Opened Open(const MapRecord& record, const std::string& path);

 private:
  Root Remember(FileDescriptor root);

  std::deque<Root> roots_;
};

// Opens the very file that a live process mapped, even if it was deleted or is in a container.
// The result is empty rather than another file that now has that path.
// With `may_be_ours`, a process that has gone is taken to have had Cairn's root.
FileDescriptor OpenMappedBinary(const MapRecord& record, const std::string& path,
                                bool may_be_ours = true);

}  // namespace cairn
