#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <vector>

#include "ingest/jit_files.h"
#include "ingest/loaded_module.h"

namespace cairn {

// The code that one live process generated. It changes without notice, so it is read from the
// process in windows, which are checked whenever they are used, and the fast walker never sees it.
class GeneratedModule : public LoadedModule {
 public:
  GeneratedModule(uint32_t pid, const Architecture& architecture, const SourceList& sources);
  ~GeneratedModule() override;

  JitFiles& files() { return files_; }

  // The rules last until Tidy is next called.
  ModuleRules* RulesAt(ModuleAddress address, ModuleRange mapping, Nanoseconds time) override;
  // Where code was replaced, the top byte tells the frames of each version apart.
  ModuleAddress FrameAddress(ModuleAddress address, Nanoseconds time) override;
  void Tidy();

  std::unique_ptr<Namer> OpenNamer() override;
  std::string NamingAdvice() override { return files_.Advice(); }

  // If the process has gone, lets go of all but what naming needs, and returns true.
  bool RetireIfGone();

 private:
  class Window;
  class FrameNamer;
  struct Sighting {
    Nanoseconds time = 0;
    uint64_t perf_map_bytes = 0;
    ModuleAddress function;  // Where the analysis of its code began.
  };
  struct Place {
    std::shared_ptr<Window> window;
    Nanoseconds checked = 0;
    uint8_t version = 0;
  };

  std::shared_ptr<Window> ReadWindow(ModuleAddress address, ModuleRange mapping) const;
  std::vector<uint8_t> Read(ModuleRange range) const;

  const Architecture& architecture_;
  const SourceList& sources_;
  FileDescriptor memory_;
  JitFiles files_;
  absl::flat_hash_map<ModuleAddress, Place> places_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Window>> latest_windows_;  // By page.
  std::vector<std::shared_ptr<Window>> replaced_;
  absl::flat_hash_map<ModuleAddress, Sighting> sightings_;
  size_t windows_read_ = 0;
};

}  // namespace cairn
