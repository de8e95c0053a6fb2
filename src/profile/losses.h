#pragma once

#include <array>
#include <string>
#include <string_view>

#include "profile/profile.h"

// What a recorder can lose besides whole events. Each is counted in the fact of its key, which is
// also its field in `info --json`.
namespace cairn::losses {

struct Kind {
  std::string_view key;
  std::string_view one;
  std::string_view several;
};

inline constexpr Kind kMappingEvents = {"lost_mapping_events", "mapping event", "mapping events"};
inline constexpr Kind kSwitchIns = {"lost_switch_ins", "switch-in", "switch-ins"};
inline constexpr Kind kWakes = {"lost_wakes", "wake", "wakes"};
inline constexpr Kind kCallEntries = {"lost_call_entries", "call entry", "call entries"};
inline constexpr Kind kCallExits = {"lost_call_exits", "call exit", "call exits"};
inline constexpr Kind kDiskCompletions = {"lost_disk_completions", "disk completion",
                                          "disk completions"};
// The kernel does not run a BPF program while that program is interrupted on the same CPU. It
// counts these for the whole machine, so some may be of tasks that are not recorded.
inline constexpr Kind kSkippedProbes = {"skipped_probes", "probe that the kernel skipped",
                                        "probes that the kernel skipped"};
inline constexpr Kind kThrottles = {"throttles", "run of samples that the kernel throttled",
                                    "runs of samples that the kernel throttled"};
inline constexpr Kind kUnfollowed = {"unfollowed", "event of a process past the limit",
                                     "events of processes past the limit"};
// Its events are missing from when it came online until the recorder had noticed.
inline constexpr Kind kLateCpus = {"late_cpus", "start of a CPU that came online",
                                   "starts of CPUs that came online"};

inline constexpr std::array kAll = {kMappingEvents, kSwitchIns,       kWakes,         kCallEntries,
                                    kCallExits,     kDiskCompletions, kSkippedProbes, kThrottles,
                                    kUnfollowed,    kLateCpus};

bool IsKey(std::string_view key);
uint64_t Total(const Profile& profile);
// Such as "12 mapping events, 1 switch-in"; empty if there are none.
std::string Describe(const Profile& profile);

// The CPU time of the command that the copy capture could not sample, if that is enough to mention.
std::optional<Nanoseconds> NoticeablyUnsampled(const Profile& profile, Nanoseconds sampled);

}  // namespace cairn::losses
