#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/node_hash_map.h>

#include "formats/sysprof/capture.h"

namespace cairn::sysprof {

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  std::string_view path;
  std::string_view build_id;  // Empty if not known.
};

// Each process's mappings, as the records are replayed.
class Mappings {
 public:
  explicit Mappings(const Capture& capture);

  // These take records of their type. Fork throws an Error past its limit.
  void Map(const Record& record);
  void Fork(const Record& record);
  // Null if there is none.
  const Mapping* At(int32_t pid, uint64_t address) const;

 private:
  // What later mappings have left of one.
  struct Piece {
    uint64_t end = 0;
    const Mapping* mapping = nullptr;
  };
  using Pieces = absl::btree_map<uint64_t, Piece>;  // By start.

  static void Cover(Pieces& pieces, uint64_t start, Piece piece);

  absl::node_hash_map<const Record*, Mapping> mappings_;
  absl::node_hash_map<int32_t, Pieces> processes_;
  uint64_t inherited_ = 0;
};

}  // namespace cairn::sysprof
