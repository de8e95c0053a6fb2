#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "profile/segment_part.h"

namespace cairn {

// A condition on which the flight recorder saves, in the user's words.
struct TriggerSpec {
  enum class Kind : uint8_t { kCpu, kField, kCrash };

  // Throws a UsageError.
  static TriggerSpec Parse(const std::string& text);

  std::string text;
  Kind kind = Kind::kCrash;
  // For kCpu, a process's ID or a part of its name. For kField, an event. Empty means any.
  std::string subject;
  std::string field;
  std::string level;
};

// When a condition was met, and what to tell the user of it.
struct Firing {
  Nanoseconds time = 0;
  std::string what;
};

// Watches for one condition. The replay thread owns it.
class Trigger {
 public:
  // Throws a UsageError if the profile's kinds of events cannot meet it.
  Trigger(TriggerSpec spec, const Profile& profile);

  const TriggerSpec& spec() const { return spec_; }
  // The first of the part's events to meet it.
  std::optional<Firing> Search(const SegmentPart& part, const Profile& profile) const;
  // To be called about once a second. It measures the time since the last call.
  std::optional<Firing> Measure(std::span<const Process* const> processes, Nanoseconds time);

 private:
  struct Watched {
    KindId kind = 0;
    size_t field = 0;
    int64_t level = 0;
  };

  TriggerSpec spec_;
  std::vector<Watched> watched_;
  double cpu_percent_ = 0;
  Nanoseconds measured_at_ = 0;
  absl::flat_hash_map<uint64_t, Nanoseconds> cpu_by_process_;  // By key.
};

}  // namespace cairn
