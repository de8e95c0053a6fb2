#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/pprof/message.h"
#include "profile/events.h"

namespace cairn::pprof {

// Whether --weight takes a field of this name.
bool IsWeight(std::string_view name);

// What a message's sample types measure. Each becomes the field of the same index, under the name
// of the weight that fits it, if there is one.
struct SampleTypes {
  // Throws an Error if there are too many.
  explicit SampleTypes(const Message& message);

  // The weight that the file itself would be shown by. Empty if that is none of Cairn's.
  std::string FavouredWeight() const;

  EventKind kind;
  std::vector<int64_t> scales;  // To nanoseconds or bytes.
  // Where these are among the types.
  std::optional<size_t> count;
  std::optional<size_t> cpu;
  std::optional<size_t> bytes;
  std::optional<size_t> live_bytes;
  std::optional<size_t> in_periods;  // The period is so much of this one.
  std::optional<size_t> chosen;      // The file names it as its default.
};

}  // namespace cairn::pprof
