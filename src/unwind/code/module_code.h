#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "unwind/code/hints.h"

namespace cairn::code {

enum class Returns : uint8_t { kSurely, kPerhaps, kNever };

// A module's code, and what has been learnt about its functions.
class ModuleCode {
 public:
  ModuleCode(const Image& image, const Architecture& architecture, Hints hints);

  const Image& image() const { return image_; }
  const Architecture& architecture() const { return architecture_; }
  const Hints& hints() const { return hints_; }
  std::optional<Instruction> Decode(ModuleAddress address) const {
    return architecture_.DecodeAt(image_, address);
  }

  // An entry is called, or is named as a function. What is pointed at may be a label, or data.
  const absl::btree_set<ModuleAddress>& entries() const { return entries_; }
  bool IsPointedAt(ModuleAddress address) const;
  std::vector<ModuleAddress> PointedAtIn(ModuleRange range) const;  // In order.
  void NoteTargetsOf(const Instruction& instruction);

  bool IsJumpedTo(ModuleAddress address) const { return last_jump_to_.contains(address); }

  Returns CallReturns(const Instruction& call) { return CallReturns(call, false, 0); }
  Returns FunctionReturns(ModuleAddress function) { return FunctionReturns(function, 0); }

 private:
  struct PointedAtPage {
    std::vector<uint16_t>& InOrder();

    std::vector<uint16_t> offsets;
    bool is_in_order = false;
  };

  Returns CallReturns(const Instruction& call, bool has_frame, int depth);
  Returns FunctionReturns(ModuleAddress function, int depth);
  void NotePointedAt(ModuleAddress address);
  bool StartsOtherCode(ModuleAddress address) const;
  Returns Explore(ModuleAddress function, int depth);

  const Image& image_;
  const Architecture& architecture_;
  Hints hints_;
  absl::btree_set<ModuleAddress> entries_;
  // By page. A large program has a million, and few of its pages are ever analysed, so each is put
  // in order only when it is first needed.
  mutable absl::flat_hash_map<uint64_t, PointedAtPage> pointed_at_;
  absl::flat_hash_map<ModuleAddress, ModuleAddress> last_jump_to_;
  absl::flat_hash_map<ModuleAddress, Returns> returns_;
};

}  // namespace cairn::code
