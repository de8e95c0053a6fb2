#pragma once

#include <string_view>

#include "base/byte_reader.h"
#include "base/error.h"
#include "profile/builder.h"
#include "symbols/debug_files.h"

namespace cairn {

// Limits that all readers share.
inline constexpr size_t kMaxEventKinds = 4096;
inline constexpr size_t kMaxEventFields = 32;
inline constexpr size_t kMaxStackFrames = 1 << 20;

// What a reader is given.
struct Input {
  Bytes bytes;
  SearchPaths paths;
  bool file_backed = false;

  // Gives the memory back to the system. The bytes stay readable.
  void Release() const;
};

// Kinds with the same name and fields are one.
KindId FindOrAddKind(ProfileBuilder& builder, EventKind kind);

// Notes the date of event time zero, if it is plausible. Tools without a date write zero there, or
// the time since boot.
void NoteDate(ProfileBuilder& builder, Nanoseconds since_epoch);

void WarnCutShort(ProfileBuilder& builder, uint64_t offset);
// Says nothing if `count` is zero.
void WarnSkipped(ProfileBuilder& builder, uint64_t count, std::string_view noun);

// Rounds, and keeps the result small enough to add up. Not a number gives zero.
int64_t RoundedValue(double value);

}  // namespace cairn
