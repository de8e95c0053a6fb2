#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file_descriptor.h"
#include "capture/probe.h"
#include "ingest/tracepoint_field.h"

namespace cairn {

struct Tracepoint {
  std::string name;  // As "sched:sched_switch".
  uint64_t id = 0;
  std::vector<TracepointField> fields;  // An array of numbers gives one for each element.
  uint16_t fixed_bytes = 0;
  uint16_t extent_offset = 0;  // Of the last field of variable size, if there is one.

  const TracepointField* FindField(std::string_view wanted) const;
  // Throws an Error if there is none.
  const TracepointField& FieldNamed(std::string_view wanted) const;
  Probe MakeProbe(bool with_stack) const;
};

// The kernel's list of tracepoints. If it is not mounted, a mount that is attached nowhere serves,
// which no other process sees and which ends with this one.
class Tracefs {
 public:
  // These throw an Error, with the command to run, if the list cannot be reached.
  const std::vector<std::string>& Names();
  std::optional<Tracepoint> Find(std::string_view name);
  // Also throws if there is no such tracepoint.
  Tracepoint Get(std::string_view name);

 private:
  std::optional<std::string> Read(const std::string& path);

  FileDescriptor root_;
  std::vector<std::string> names_;
};

}  // namespace cairn
