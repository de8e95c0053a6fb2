#pragma once

#include <optional>
#include <string_view>

#include "profile/events.h"

// The lines that `perf script` prints. They point into the text.
namespace cairn::perf {

// "command PID[/TID] [CPU] TIME: PERIOD EVENT: ...", of which the time or the event is needed.
struct SampleLine {
  std::string_view command;
  std::optional<uint32_t> pid;
  uint32_t tid = 0;
  uint32_t cpu = kNoCpu;
  Nanoseconds time = 0;
  std::optional<int64_t> period;
  std::string_view event;
  std::string_view rest;  // A tracepoint's fields, or the one frame of a sample without a chain.
};

// "ADDRESS symbol+0xOFFSET (module)".
struct FrameLine {
  uint64_t address = 0;
  std::string_view symbol;  // Empty if not known.
  std::string_view module;
  bool inlined = false;
};

std::optional<SampleLine> ParseSampleLine(std::string_view line);
std::optional<FrameLine> ParseFrameLine(std::string_view line);

}  // namespace cairn::perf
