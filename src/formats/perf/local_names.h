#pragma once

#include "formats/perf/header.h"
#include "ingest/ingest.h"

namespace cairn::perf {

// Names that a perf.data file leaves to the machine that recorded it: those of the kernel, and
// those in the perf maps of generated code.
class LocalNames {
 public:
  LocalNames(const Header& header, Ingest& ingest) : header_(header), ingest_(ingest) {}

  // Whether the file was recorded under the kernel that is running, or does not say.
  static bool RanHere(const Header& header);

  void AddKernelMapping(Bytes record);
  void AddUserMapping(const MapRecord& map);
  void Apply();

 private:
  void NameKernel();
  void NameGeneratedCode();

  const Header& header_;
  Ingest& ingest_;
  ModuleRange kernel_text_;
  // A symbol and its address at the time, which tell how far the kernel has moved since.
  std::string anchor_;
  uint64_t anchor_address_ = 0;
  std::map<ModuleId, uint32_t> pid_of_generated_;
};

}  // namespace cairn::perf
