#pragma once

#include <absl/container/flat_hash_map.h>

#include <list>
#include <tuple>

#include "machine/binaries/generated_code.h"
#include "machine/binaries/kernel_binary.h"
#include "machine/process_code.h"
#include "machine/walks/rule_publisher.h"

namespace cairn {

// Finds the Binary behind each mapping, and lets go of those that nothing maps any more. The replay
// thread owns it; others may only call HoldFile and the accessors.
class BinaryCatalog {
 public:
  // A program that is run again and again is not read anew each time.
  static constexpr Nanoseconds kLongestUnused = 10 * kSecond;
  static constexpr size_t kMostUnused = 64;
  // The same after KeepInstalled.
  static constexpr Nanoseconds kLongestInstalled = 600 * kSecond;
  static constexpr size_t kMostInstalled = 512;

  explicit BinaryCatalog(MachineOptions options);

  const MachineOptions& options() const { return options_; }
  Processes& processes() const { return *options_.processes; }
  RulePublisher& publisher() const { return *publisher_; }
  KernelBinary& kernel() const { return *kernel_; }
  // Stands for addresses outside all executable memory.
  Binary& unknown() const { return *unknown_; }

  // To be called as soon as a mapping is known, since its file may be gone by the time of Resolve.
  void HoldFile(const MapRecord& record);
  // The range is empty if no code can run there.
  BinaryMapping Resolve(const MapRecord& record, ProcessCode& process);

  // Whether to keep unused binaries for longer, while they are installed. A program that runs every
  // minute or so is then not read anew each time.
  void KeepInstalled(bool keeps) { keeps_installed_ = keeps; }
  // Takes out the binaries that have been unused for too long, or are too many. Each is closed, and
  // its rules leave the fast walkers' tables, when the caller drops it.
  std::vector<std::shared_ptr<Binary>> Evict(Nanoseconds now);
  void ForEach(absl::FunctionRef<void(const Binary&)> visit) const;

 private:
  // Path, device, inode, build ID and start in the file. Copies of a file are not shared: the
  // Binary of a deleted one would stay open for as long as any copy ran.
  using FileKey = std::tuple<std::string, uint64_t, uint64_t, std::string, uint64_t>;
  struct Entry {
    std::shared_ptr<Binary> binary;
    std::optional<FileKey> key;  // Absent if no later mapping can lead to it.
    std::optional<Nanoseconds> unused_since;
    Nanoseconds installed_at = 0;  // When it was last found to be.
  };
  using Entries = std::list<Entry>;

  static FileKey KeyOf(const MapRecord& record);
  bool IsWorthKeeping(Entry& unused, Nanoseconds now) const;
  Entries::iterator Add(std::unique_ptr<Binary> binary);
  std::shared_ptr<Binary> OpenFile(const MapRecord& record);
  std::unique_ptr<Binary> Load(OpenedFile file, ModuleIdentity identity) const;
  std::optional<MapRecord> FindEmbedded(MapRecord record) const;
  BinaryMapping ResolveGenerated(const MapRecord& record, ProcessCode& process);

  MachineOptions options_;
  const std::shared_ptr<RulePublisher> publisher_ = std::make_shared<RulePublisher>();
  const std::shared_ptr<KernelBinary> kernel_;
  const std::shared_ptr<Binary> unknown_;
  bool keeps_installed_ = false;
  Entries entries_;
  uint32_t last_generated_ = 0;
  std::mutex mutex_;  // The replay thread holds it to change by_file_, and others to read it.
  absl::flat_hash_map<FileKey, Entries::iterator> by_file_;
};

}  // namespace cairn
