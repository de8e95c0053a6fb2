#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "base/root_folder.h"
#include "machine/processes.h"

namespace cairn {

// The root folder of a process; Cairn's own if the process has gone.
FileDescriptor OpenRootOf(uint32_t pid);

// The roots of recorded processes that see other mounts than Cairn does. A short-lived process is
// gone before its files are opened, so the latest roots are kept for a while. Any thread may use
// it.
class ForeignRoots {
 public:
  using Root = std::shared_ptr<const FileDescriptor>;

  struct Opened {
    FileDescriptor file;
    Root root;  // Null for Cairn's own.
  };
  // As OpenMappedBinary.
  Opened Open(const MapRecord& record, const std::string& path);
  // A root keeps its container's file system, and so its deleted files, from being freed.
  void CloseUnused();

 private:
  struct Remembered {
    Root root;
    Nanoseconds seen = 0;
  };

  Root Remember(FileDescriptor root);
  std::vector<Root> List();

  std::atomic<bool> has_seen_any_ = false;
  std::mutex mutex_;
  std::deque<Remembered> roots_;
};

// Opens the very file that a live process mapped, even if it was deleted or is in a container.
// The result is empty rather than another file that now has that path.
// With `may_be_ours`, a process that has gone is taken to have had Cairn's root.
FileDescriptor OpenMappedBinary(const MapRecord& record, const std::string& path,
                                bool may_be_ours = true);

}  // namespace cairn
