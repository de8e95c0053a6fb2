#pragma once

#include <string>
#include <string_view>

#include "base/byte_reader.h"
#include "profile/events.h"

namespace cairn {

struct TracepointField {
  enum class Storage : uint8_t { kNumber, kInlineText, kText, kRelativeText, kArray, kOther };

  std::string name;
  Storage storage = Storage::kNumber;
  uint32_t offset = 0;
  uint32_t size = 0;
  bool is_signed = false;
  bool is_address = false;

  // These give zero or nothing if the payload is too short.
  int64_t Number(Bytes payload) const;
  std::string_view Text(Bytes payload) const;
  bool IsText() const {
    return storage >= Storage::kInlineText && storage <= Storage::kRelativeText;
  }
};

// Whether a field of this name holds an address, even if its type is no pointer.
bool IsAddressName(std::string_view name);
// Adds the field to a kind, under another name if its own has a meaning to Cairn.
void AddForeignField(const TracepointField& field, EventKind& kind);

}  // namespace cairn
