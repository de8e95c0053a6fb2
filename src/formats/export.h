#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "profile/profile.h"

namespace cairn {

using Sink = std::function<void(std::string_view)>;

// The events that another tool is to show as its samples, and how much each counts.
struct ExportedSamples {
  enum class Unit : uint8_t { kCount, kNanoseconds, kBytes };

  const EventSet& events;
  const EventTable& table;  // The same, gathered.
  std::function<uint64_t(size_t row)> weight_of;
  std::string weight_name = std::string(kCountField);
  Unit unit = Unit::kCount;
};

// A processed profile of version 55. Events of other kinds become markers.
void WriteFirefoxProfile(const Profile& profile, const ExportedSamples& samples, const Sink& sink);
// Gzipped, as pprof's own files are.
void WritePprof(const Profile& profile, const ExportedSamples& samples, const Sink& sink);

// Compresses what it is given into one gzip stream.
void WriteGzipped(const std::function<void(const Sink&)>& write, const Sink& sink);

}  // namespace cairn
