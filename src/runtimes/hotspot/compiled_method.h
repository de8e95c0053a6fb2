#pragma once

#include "binary/image.h"
#include "runtimes/hotspot/format.h"
#include "runtimes/hotspot/vm_structs.h"

namespace cairn::hotspot {

// A copy of an nmethod's code, and of its tables of what was inlined where.
class CompiledMethod : private Image {
 public:
  struct Scope {
    uint64_t method = 0;
    int32_t bytecode = -1;  // Negative if it is not known.
  };

  // Throws an Error unless the nmethod of this frame is still there.
  CompiledMethod(const cairn_hotspot_frame& frame, const cairn_hotspot_layout& layout,
                 const VmStructs& structs, const Remote& remote, uint32_t version);

  // Whether the code bears out the shape by which the walk left the frame.
  bool Confirms(const cairn_hotspot_frame& frame, bool is_exact) const;
  // Innermost first. The tables are exact only at calls and safepoints. Elsewhere this gives the
  // scopes of the next such place.
  std::vector<Scope> ScopesAt(const cairn_hotspot_frame& frame, bool is_exact) const;
  uint64_t method() const { return method_; }
  size_t CountBytes() const {
    return code_.size() + scopes_.size() + metadata_.size() + 8 * places_.size();
  }

 private:
  struct Place {
    uint32_t code_offset = 0;
    uint32_t scope_offset = 0;
  };

  void ReadTables(uint64_t blob, Bytes header, const VmStructs& structs, const Remote& remote);
  std::vector<Place>::const_iterator FirstPlaceFrom(uint64_t address) const;
  bool HasPlaceAt(uint64_t address) const;

  uint32_t version_;
  uint64_t method_ = 0;
  uint64_t code_start_ = 0;
  uint64_t entry_ = 0;
  int64_t frame_bytes_ = 0;
  bool is_wrapper_ = false;
  std::vector<uint8_t> code_;
  std::vector<Place> places_;
  std::vector<uint8_t> scopes_;
  std::vector<uint8_t> metadata_;
};

}  // namespace cairn::hotspot
