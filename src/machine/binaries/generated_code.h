#pragma once

#include <absl/container/flat_hash_map.h>

#include "machine/binaries/binary.h"
#include "machine/linux/jit_files.h"
#include "machine/options.h"

namespace cairn {

// The code that one process generated. It changes without notice, so it is read from the process in
// windows, which are compared with its memory when they are used. The fast walker never sees it.
// As with any Binary, threads share it, and its rules need the code lock.
class GeneratedCode : public Binary {
 public:
  // `number` tells it from all other generated code in the recording.
  GeneratedCode(uint32_t number, uint32_t pid, Processes& processes, const MachineOptions& options);
  ~GeneratedCode() override;

  // Null unless the process is live.
  JitFiles* files() const { return files_.get(); }
  bool NamesMayComeLater() override { return files_ != nullptr; }

  // These two need the code lock. The rules are null if the code cannot be read. `mapped_at` is
  // when the memory last became executable.
  std::shared_ptr<ModuleRules> RulesAt(ModuleAddress address, ModuleRange mapping,
                                       Nanoseconds mapped_at, Nanoseconds time);
  // The address for a frame. Where code was replaced, its top byte tells the versions apart.
  ModuleAddress FrameAddress(ModuleAddress address, Nanoseconds time);

 private:
  class Window;
  class FrameNamer;
  // When a version of the code at an address was first met. That picks among its names.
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

  std::unique_ptr<Namer> OpenNamer() override;
  std::string NamingAdvice() override { return files_ ? files_->Advice() : ""; }

  std::vector<uint8_t> Read(ModuleRange range) const;
  std::shared_ptr<Window> ReadWindow(ModuleAddress address, ModuleRange mapping) const;
  void DropWindowsIfMany();

  const Architecture& architecture_;
  const SourceList sources_;
  const std::unique_ptr<ProcessMemory> memory_;
  const std::unique_ptr<JitFiles> files_;
  absl::flat_hash_map<ModuleAddress, Place> places_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Window>> latest_windows_;  // By page.
  absl::flat_hash_map<ModuleAddress, Sighting> sightings_;
  size_t windows_read_ = 0;
};

}  // namespace cairn
