#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>

#include "machine/linux/mapped_binary.h"

namespace cairn {

// The processes that run now in Cairn's PID namespace, as /proc shows them. Any thread may use it.
class LiveProcesses : public Processes {
 public:
  bool are_live() const override { return true; }
  std::optional<Nanoseconds> EndedBy(uint32_t pid) const override;
  OpenedFile OpenMappedFile(const MapRecord& record) override;
  std::optional<FileOffset> FindEmbeddedImage(const MapRecord& record) override;
  std::unique_ptr<ProcessMemory> OpenMemory(uint32_t pid) override;
  std::vector<ListedMapping> ListMappings(uint32_t pid) override;
  std::optional<uint64_t> CountCodeBytes(uint32_t pid) override;
  std::unique_ptr<JitFiles> OpenJitFiles(uint32_t pid) override;
  void HoldMappedFile(const MapRecord& record) override;
  void CloseUnused() override;

 private:
  using HeldKey = std::pair<uint64_t, uint64_t>;  // Device and inode.
  struct Held {
    ForeignRoots::Opened opened;
    Nanoseconds mapped_at = 0;
    Nanoseconds since = 0;
  };

  ForeignRoots::Opened TakeOrOpen(const MapRecord& record);

  ForeignRoots roots_;
  std::mutex mutex_;
  absl::flat_hash_map<HeldKey, Held> held_;
};

// As LiveProcesses::ListMappings, for those that start below the limit.
std::vector<ListedMapping> ListMappingsBelow(uint32_t pid, ProcessAddress limit);

}  // namespace cairn
