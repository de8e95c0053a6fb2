#include "capture/heap/probe_plan.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "base/error.h"
#include "capture/events/uprobes.h"
#include "capture/heap/heap_gaps.h"
#include "capture/heap/probe_links.h"
#include "capture/program_file.h"
#include "capture/running_tasks.h"
#include "machine/linux/live_processes.h"

namespace cairn {
namespace {

namespace fs = std::filesystem;

using Images = std::vector<const ElfImage*>;

std::unique_ptr<ElfImage> TryOpen(const std::string& path) {
  try {
    std::error_code error;
    return fs::is_regular_file(path, error) ? ElfImage::Open(path) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

// Opens each file once, whatever path leads to it, so that no instruction gets two probes.
class Binaries {
 public:
  const ElfImage* Keep(std::unique_ptr<ElfImage> image) {
    struct stat status{};
    if (!image || stat(image->path().c_str(), &status) != 0) return nullptr;
    return images_.try_emplace({status.st_dev, status.st_ino}, std::move(image))
        .first->second.get();
  }

  Images MappedBy(const Target& target) {
    Images images;
    LiveProcesses processes;
    std::set<std::pair<uint64_t, uint64_t>> seen;
    for (const auto& [pid, tid] : target.tasks) {
      if (pid != tid) continue;
      const uint32_t thread = LiveThreadOf(pid).value_or(pid);
      for (const MapRecord& map : ReadMappings(pid, processes)) {
        if (map.inode == 0 || !seen.emplace(map.device, map.inode).second) continue;
        // The first also leads to a file that has been deleted or replaced.
        auto image = TryOpen(fmt::format("/proc/{}/map_files/{:x}-{:x}", thread,
                                         map.range.start.value, map.range.end.value));
        if (!image) image = TryOpen(fmt::format("/proc/{}/root{}", thread, map.path));
        if (const ElfImage* kept = Keep(std::move(image))) images.push_back(kept);
      }
    }
    return images;
  }

 private:
  std::map<std::pair<dev_t, ino_t>, std::unique_ptr<ElfImage>> images_;
};

class Planner {
 public:
  explicit Planner(const RecordOptions& options) : options_(options) {}

  void AddRunning(const Target& target) {
    at_hand_ = binaries_.MappedBy(target);
    size_t functions = 0;
    for (const ElfImage* image : at_hand_) {
      functions += sites_.AddFunctions(*image, {});
      sites_.AddPools(*image);
      std::ranges::move(DescribeRuntimes(*image), std::back_inserter(plan_.gaps));
    }
    if (functions == 0) options_.warn("no binary of the process has a symbol for malloc");
  }

  void AddCommand(const std::optional<std::string>& obstacle) {
    const ElfImage* program = binaries_.Keep(OpenProgram(options_.command[0]));
    if (program == nullptr) return;
    at_hand_ = {program};
    if (IsGo(*program)) plan_.gaps = DescribeRuntimes(*program);
    const std::optional<std::string_view> why = WhyShimIsBlind(*program);
    if (!why) return;
    if (obstacle) {
      plan_.considered.push_back(program->path());
      plan_.gaps.push_back(fmt::format("{} {}, so only probes can see its allocations, and {}",
                                       program->path(), *why, *obstacle));
    } else if (!AddWhole(*program) && !IsGo(*program)) {
      plan_.gaps.push_back(
          fmt::format("{} {}, and has no symbol for malloc; use a build that is not stripped",
                      program->path(), *why));
    }
  }

  void Add(const AllocatorSpec& spec) {
    Images images = at_hand_;
    if (!spec.binary.empty()) {
      images = {binaries_.Keep(ElfImage::Open(fs::weakly_canonical(LocateBinary(spec.binary))))};
      if (images[0] == nullptr) Fail("{} is gone", spec.binary);
    }
    if (spec.function.empty()) {
      if (!AddWhole(*images[0])) Fail("{} has no symbol for malloc", spec.binary);
      return;
    }
    size_t functions = 0;
    for (const ElfImage* image : images) functions += sites_.AddFunctions(*image, spec);
    if (functions > 0) return;
    if (!spec.binary.empty()) Fail("{} has no function {}", spec.binary, spec.function);
    Fail("the program has no function {0}; if a library has it, write LIBRARY:{0}", spec.function);
  }

  ProbePlan Take() {
    plan_.sites = sites_.Take();
    return std::move(plan_);
  }

 private:
  bool AddWhole(const ElfImage& image) {
    plan_.considered.push_back(image.path());
    sites_.AddPools(image);
    return sites_.AddFunctions(image, {}) > 0;
  }

  const RecordOptions& options_;
  Binaries binaries_;
  Images at_hand_;
  ProbeSites sites_;
  ProbePlan plan_;
};

}  // namespace

std::unique_ptr<ElfImage> OpenProgram(const std::string& name) {
  return TryOpen(FindProgram(name));
}

ProbePlan PlanProbes(const RecordOptions& options, const Target& target) {
  std::vector<AllocatorSpec> specs;
  std::ranges::transform(options.allocators, std::back_inserter(specs), ParseAllocator);
  const std::optional<std::string> obstacle = options.capture == CaptureChoice::kCopy
                                                  ? "they do not work with --capture copy"
                                                  : WhyNoProbes();
  const bool running = options.command.empty();
  if (obstacle && (running || !specs.empty())) {
    Fail("{} takes probes, and {}. `cairn record --heap -- COMMAND` works without",
         running ? "--heap with -p" : "--allocator", *obstacle);
  }
  Planner planner(options);
  if (running) {
    planner.AddRunning(target);
  } else {
    planner.AddCommand(obstacle);
  }
  for (const AllocatorSpec& spec : specs) planner.Add(spec);
  return planner.Take();
}

}  // namespace cairn
