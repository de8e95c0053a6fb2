#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <optional>

#include "base/address.h"
#include "base/byte_reader.h"

namespace cairn {

// A common information entry: what a group of functions share.
struct Cie {
  uint64_t code_alignment = 0;
  int64_t data_alignment = 0;
  uint64_t return_column = 0;
  uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
  bool signal_frame = false;
  Bytes instructions;
};

// A frame description entry: one function, or one part of it.
struct Fde {
  Cie cie;
  ModuleRange range;
  Bytes instructions;
  ModuleAddress instructions_address;
};

// Reads a DW_EH_PE_* value. `origin` is the address of the reader's offset zero.
uint64_t ReadEncodedPointer(ByteReader& reader, uint8_t encoding, ModuleAddress origin);

// The entries of an .eh_frame or .debug_frame section. Damage throws an Error.
class CfiEntries {
 public:
  enum class Format : uint8_t { kEhFrame, kDebugFrame };

  CfiEntries(Bytes bytes, ModuleAddress address, Format format)
      : bytes_(bytes), address_(address), format_(format) {}

  ModuleAddress address() const { return address_; }
  Fde ReadFde(uint64_t offset);
  // Skips damaged entries, and stops where their lengths no longer make sense.
  void ForEachFde(absl::FunctionRef<void(uint64_t offset, const Fde&)> visit);

 private:
  struct Header {
    ByteReader body;
    std::optional<uint64_t> cie_offset;  // Absent for a CIE.
  };

  Header ReadHeader(uint64_t offset) const;
  Cie ReadCie(uint64_t offset);

  Bytes bytes_;
  ModuleAddress address_;
  Format format_;
  absl::flat_hash_map<uint64_t, Cie> cies_;
};

}  // namespace cairn
