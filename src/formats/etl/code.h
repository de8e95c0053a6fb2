#pragma once

#include <absl/container/node_hash_map.h>

#include "binary/address_space.h"
#include "formats/etl/tasks.h"

namespace cairn::etl {

// The images and .NET methods of each process over time.
class Code {
 public:
  Code(ProfileBuilder& builder, Tasks& tasks) : builder_(builder), tasks_(tasks) {}

  // False if the record is not about code. All tasks must be known.
  bool Learn(const Record& record);
  // All records must have been learnt. Times must not fall.
  void AdvanceTo(uint64_t ticks);
  FrameId FrameOf(ThreadId thread, uint64_t address, bool is_return);

 private:
  using Owner = const Tasks::ProcessEntry*;  // Null for the kernel.

  // An image, a method, or nothing, from an unload on.
  struct Piece {
    Owner owner = nullptr;
    ProcessRange range;
    uint64_t since = 0;
    ModuleKind kind = ModuleKind::kUnknown;
    std::string name;
    std::string pdb_identity;
    std::optional<ModuleId> module;
  };

  Owner OwnerOf(uint32_t pid, uint64_t ticks);
  void LearnImage(const Record& record);
  void LearnPdb(const Record& record);
  void LearnMethod(const Record& record);

  ProfileBuilder& builder_;
  Tasks& tasks_;
  std::vector<Piece> pieces_;
  absl::flat_hash_map<std::pair<Owner, uint64_t>, size_t> loaded_;  // By start.
  absl::flat_hash_map<std::pair<Owner, uint64_t>, std::string> next_pdb_;
  std::optional<size_t> mapped_;  // How many pieces are, once they are in time order.
  absl::node_hash_map<Owner, AddressSpace> spaces_;
};

// Of a pointer of either size.
constexpr bool IsKernelAddress(uint64_t address, size_t pointer_bytes) {
  return (address >> (8 * pointer_bytes - 1) & 1) != 0;
}

}  // namespace cairn::etl
