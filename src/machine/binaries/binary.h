#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "base/clock.h"
#include "base/module_identity.h"
#include "runtimes/runtimes.h"
#include "symbols/namer.h"
#include "unwind/module/module_rules.h"

namespace cairn {

class PeImage;

struct NameRequest {
  ModuleAddress address;  // Inside the instruction.
  bool is_file_offset = false;
};

struct FoundNames {
  std::vector<AddressNames> names;  // One for each request.
  // How to get the names that are missing or poor.
  std::string advice;
  // Files that were refused or could not be read.
  std::vector<std::string> problems;
};

// What is known about one binary: its image, its rules with the calls and functions that have been
// checked, and its names. There is one, however many processes map it, and all threads share it.
// Its rules need the code lock; the rest needs none. This base stands for code of which nothing is
// at hand.
class Binary : public std::enable_shared_from_this<Binary> {
 public:
  explicit Binary(ModuleIdentity identity, BinaryRuntimes runtimes = {});
  virtual ~Binary() = default;

  const ModuleIdentity& identity() const { return identity_; }
  // No other Binary ever has this number, so it is a safe key where a pointer could dangle.
  uint64_t serial() const { return serial_; }
  bool is_generated() const { return identity_.kind == ModuleKind::kGenerated; }
  // Null if the binary is missing.
  virtual const Image* image() const { return nullptr; }
  // Null unless it is a PE file that is at hand.
  const PeImage* pe_image() const;
  // Whether its addresses are offsets in a file that could not be read.
  bool uses_file_offsets() const { return identity_.kind == ModuleKind::kFile && !image(); }
  virtual bool ChangedOnDisk() const { return false; }
  // Whether its file is still at its path, on the mount of its process's root. Holding it then
  // keeps no deleted file's space in use, and nobody from unmounting a disk.
  virtual bool IsInstalled() const { return false; }
  // Gives up the pages of the file that have been read. They stay in the page cache.
  virtual void ShedPages() const {}
  const BinaryRuntimes& runtimes() const { return runtimes_; }

  // A worker that has to wait for it lets other jobs run meanwhile.
  std::unique_lock<std::mutex> LockCode();
  std::unique_lock<std::mutex> TryLockCode() { return {code_mutex_, std::try_to_lock}; }
  // Needs the code lock. Null if the binary is missing, its machine is unknown, or it is generated.
  ModuleRules* Rules();
  bool has_loaded_rules() const { return has_loaded_rules_.load(std::memory_order_acquire); }
  // Without the code lock, the result is only good as a key and for its image.
  ModuleRules* RulesIfLoaded() const { return has_loaded_rules() ? rules_ : nullptr; }

  // Whether its process may yet add to the file that names its code, as the JVM does at its exit.
  virtual bool NamesMayComeLater() { return false; }
  // Opens the names, which can be slow, and as a rule closes them again, since they can be large.
  // The caller must not hold the code lock.
  FoundNames Name(std::span<const NameRequest> requests);

 protected:
  // Called once. The subclass owns the result.
  virtual ModuleRules* LoadRules() { return nullptr; }

  // These are called in this order, by one thread at a time.
  virtual bool NamingNeedsCodeLock() const { return false; }
  virtual std::shared_ptr<Namer> OpenNamer() { return nullptr; }
  virtual std::vector<std::string> NamingProblems() { return {}; }
  virtual std::string NamingAdvice() { return ""; }
  virtual void AfterNaming() {}

 private:
  void NameFromRules(ModuleAddress address, AddressNames& names);

  const ModuleIdentity identity_;
  const uint64_t serial_;
  const BinaryRuntimes runtimes_;
  std::mutex code_mutex_;
  std::mutex names_mutex_;
  std::atomic<bool> has_loaded_rules_ = false;
  ModuleRules* rules_ = nullptr;
};

}  // namespace cairn
