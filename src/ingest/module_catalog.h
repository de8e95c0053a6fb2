#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <tuple>
#include <vector>

#include "binary/address_space.h"
#include "ingest/loaded_module.h"
#include "ingest/mapped_binary.h"
#include "ingest/records.h"
#include "profile/builder.h"
#include "symbols/debug_files.h"

namespace cairn {

class GeneratedModule;
class PeImage;

struct IngestOptions {
  SourceList sources = SourceList::Auto();
  SearchPaths search_paths;
  const Architecture* architecture = &HostArchitecture();
  size_t max_depth = kDefaultMaxDepth;
  bool command_lines = true;  // Otherwise no capture reads them.
  // The processes run on this machine now, so their files and memory can be reached through /proc.
  bool live = false;
  // Of the kernel that ran them. Its names are only taken from the boot that is still running.
  std::string boot_id;
};

// Turns mappings into modules, and holds what is loaded for each.
class ModuleCatalog {
 public:
  ModuleCatalog(ProfileBuilder& builder, IngestOptions options)
      : builder_(builder), options_(std::move(options)) {}

  const IngestOptions& options() const { return options_; }

  // Opens the mapped file at once, since it may soon be gone.
  Mapping Resolve(const MapRecord& record);
  // For a module that no mapping led to, looks for its binary by identity.
  LoadedModule& Load(ModuleId id);
  // Whether addresses in this module are offsets in a file that could not be read.
  bool UsesFileOffsets(ModuleId id);

  // The process has a new address space, or has ended.
  void ForgetProcess(uint32_t pid);
  // Frees the rules of generated code that has been replaced. No walk may be in progress.
  void Tidy();

  ModuleId Kernel();
  ModuleId Unknown();

 private:
  using FileKey = std::tuple<std::string, uint64_t, uint64_t, std::string>;

  std::optional<ModuleId> OpenFile(const MapRecord& record);
  ModuleId GeneratedCodeOf(uint32_t pid);
  ModuleId Add(ModuleIdentity identity, std::unique_ptr<ElfImage> image, ForeignRoots::Root root);
  ModuleId AddPe(ModuleIdentity identity, std::unique_ptr<PeImage> image);
  std::unique_ptr<LoadedModule> FindPe(const ModuleIdentity& identity);
  std::unique_ptr<LoadedModule>& SlotOf(ModuleId id);

  ProfileBuilder& builder_;
  IngestOptions options_;
  std::vector<std::unique_ptr<LoadedModule>> loaded_;
  std::vector<std::unique_ptr<LoadedModule>> outdated_;  // Their rules may still be pointed at.
  absl::flat_hash_map<FileKey, ModuleId> by_file_;
  ForeignRoots roots_;
  std::optional<ModuleId> kernel_;
  absl::flat_hash_map<uint32_t, ModuleId> generated_by_pid_;
  absl::flat_hash_map<ModuleId, uint32_t> pid_of_generated_;
  absl::flat_hash_map<ModuleId, GeneratedModule*> running_generated_;
};

}  // namespace cairn
