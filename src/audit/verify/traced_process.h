#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <array>
#include <deque>
#include <map>

#include "base/file_descriptor.h"
#include "binary/process_maps.h"
#include "symbols/debug_files.h"
#include "symbols/namer.h"
#include "unwind/walk/code_map.h"
#include "unwind/walk/memory.h"

namespace cairn::verify {

// A binary that a traced process maps, with rules of its own for each list of sources.
class TracedModule {
 public:
  TracedModule(std::unique_ptr<ElfImage> image, const SearchPaths& paths);

  const ElfImage& image() const { return *image_; }
  ModuleRules& Rules(const SourceList& sources);
  AddressNames Name(ModuleAddress address);
  std::vector<ModuleAddress> FunctionsNamed(const std::string& name);

 private:
  const ElfImage* DebugImage();

  std::unique_ptr<ElfImage> image_;
  const SearchPaths& paths_;
  std::optional<std::unique_ptr<ElfImage>> debug_;
  std::unique_ptr<Namer> namer_;
  absl::flat_hash_map<const SourceList*, std::unique_ptr<ModuleRules>> rules_;
};

// All binaries that were seen. Each is held once.
class TracedModules {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  explicit TracedModules(SearchPaths paths) : paths_(std::move(paths)) {}

  uint32_t Open(const MappedRegion& region);
  TracedModule& operator[](uint32_t index) { return modules_[index]; }
  uint32_t NextGeneration() { return ++generation_; }

 private:
  SearchPaths paths_;
  std::deque<TracedModule> modules_;
  std::map<std::pair<std::string, uint64_t>, uint32_t> indexes_;
  uint32_t generation_ = 0;
};

// One address space under ptrace.
class TracedProcess : public Memory {
 public:
  struct Code {
    ProcessRange range;
    ModuleAddress module_start;
    uint32_t module = TracedModules::kNone;
  };

  TracedProcess(pid_t pid, TracedModules& modules);

  // The process has run, so what was read from it is stale.
  void ForgetMemory() { pages_used_ = 0; }
  void RereadMappings();

  pid_t pid() const { return pid_; }
  // It changes when the mappings of code do.
  uint32_t generation() const { return generation_; }
  const std::vector<Code>& code() const { return code_; }
  const Code* CodeAt(ProcessAddress address) const;
  ProcessAddress EndOfMapping(ProcessAddress address) const;

  std::optional<uint64_t> ReadWord(ProcessAddress address) const override;
  std::string Read(ProcessAddress address, size_t size) const;
  bool Write(ProcessAddress address, std::string_view bytes) const;

 private:
  struct Page {
    uint64_t number = 0;
    std::array<uint8_t, kPageBytes + sizeof(uint64_t)> bytes;
    size_t size = 0;
  };

  pid_t pid_;
  TracedModules& modules_;
  FileDescriptor memory_;
  std::vector<MappedRegion> regions_;
  std::vector<Code> code_;
  uint32_t generation_ = 0;
  mutable std::deque<Page> pages_;
  mutable size_t pages_used_ = 0;
};

// A process's code, as one list of sources knows it.
class SourcesView : public CodeMap {
 public:
  SourcesView(const TracedProcess& process, TracedModules& modules, const SourceList& sources)
      : process_(process), modules_(modules), sources_(sources) {}

  std::optional<CodeLocation> Locate(ProcessAddress address) override;

 private:
  const TracedProcess& process_;
  TracedModules& modules_;
  const SourceList& sources_;
};

}  // namespace cairn::verify
