#pragma once

#include <array>
#include <string>
#include <variant>

#include "capture/events/tracefs.h"
#include "capture/sites/site.h"

// How each kind of event is made from what Linux offers.
namespace cairn {

struct CounterRecipe {
  uint32_t type = 0;
  uint64_t config = 0;
  // Every count is an event. Otherwise it is sampled at the frequency.
  bool each_count = false;
  bool has_address = false;
};

using CallArguments = std::array<uint64_t, 6>;

struct CallRecipe {
  enum Extra : uint8_t { kPath = 1, kBytes = 2, kAddress = 4 };

  std::string calls;  // Their names, joined by spaces; empty for all.
  uint8_t extras = 0;
  bool (*accepts)(std::string_view call, const CallArguments&) = nullptr;
  bool at_exit = false;
  std::vector<TracepointField> arguments;  // To keep, as they lie in a cairn_call_entry.
};

struct TracepointRecipe {
  std::string tracepoint;
  bool (*accepts)(const Tracepoint&, const RawEvent&) = nullptr;
};

enum class DiskRecipe : uint8_t { kRead, kWrite, kFlush };
enum class SchedulerRecipe : uint8_t { kSwitches, kWakes };

struct OffCpuRecipe {};

struct UprobeRecipe {
  std::string binary;
  std::vector<FileOffset> offsets;
};

using Recipe = std::variant<CounterRecipe, CallRecipe, TracepointRecipe, DiskRecipe,
                            SchedulerRecipe, UprobeRecipe, OffCpuRecipe, SiteRecipe>;

// A kind of event to record.
struct WantedEvent {
  std::string name;
  Recipe recipe;
  bool with_stack = true;
};

}  // namespace cairn
