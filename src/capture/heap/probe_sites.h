#pragma once

#include <span>
#include <vector>

#include "capture/heap/allocator_spec.h"
#include "capture/heap/function_exits.h"

namespace cairn {

// An instruction that gets a probe.
struct ProbeSite {
  std::string binary;
  FileOffset offset;
  std::optional<AllocatorSpec>
      entry;  // The function that starts here. A pool's mark counts as one.
  Exit exit = Exit::kNone;
  bool ends_posix_memalign = false;
};

// Why a preloaded library cannot see this program's allocations, if it cannot: "is static", say.
std::optional<std::string_view> WhyShimIsBlind(const ElfImage& program);

// Collects the sites in some binaries.
class ProbeSites {
 public:
  // Adds the functions that the spec names, and returns how many the image has.
  size_t AddFunctions(const ElfImage& image, const AllocatorSpec& spec);
  // Adds the marks that cairn/heap.h leaves.
  void AddPools(const ElfImage& image);
  std::vector<ProbeSite> Take();

 private:
  ProbeSite* SiteAt(const ElfImage& image, ModuleAddress address);

  std::map<std::pair<std::string, FileOffset>, ProbeSite> sites_;
};

}  // namespace cairn
