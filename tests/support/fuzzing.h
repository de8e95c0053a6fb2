#pragma once

#include <fmt/core.h>
#include <sys/mman.h>

#include "analysis/overview.h"
#include "analysis/query/group_tree.h"
#include "base/file_descriptor.h"

namespace cairn::fuzzing {

// An input as a file, for code that takes a path.
class InputFile {
 public:
  explicit InputFile(Bytes bytes) : file_(memfd_create("input", MFD_CLOEXEC)) {
    WriteAll(file_, bytes);
  }
  std::string path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

 private:
  FileDescriptor file_;
};

// A reader promises that all IDs are valid. Analyses rely on that, so they show where it is broken.
inline void UseEveryPart(const Profile& profile) {
  for (FunctionId id = 0; id < profile.functions.size(); ++id) profile.NameOf(id);
  Summarize(profile, {});
  for (const EventSet& events : profile.events) {
    CallPaths paths(profile);
    GroupTree(View(profile, {.event = events.kind.name}), paths, Grouping::OfCalls(false)).Rows();
    Gather(events);
  }
}

}  // namespace cairn::fuzzing
