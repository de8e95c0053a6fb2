#pragma once

#include <optional>
#include <string_view>

#include "profile/events.h"

// The lines that `perf script` prints. They point into the text.
namespace cairn::perf {

// The kernel's limit. A name may hold any bytes, also those that look like perf's other columns.
inline constexpr size_t kLongestThreadName = 15;

// The letters that -F +misc prints.
inline constexpr std::string_view kProcessorModes = "KUHGgMESp";

// "command PID[/TID] [CPU] TIME: PERIOD EVENT: ...", of which the time or the event is needed.
struct SampleLine {
  std::string_view command;
  std::optional<uint32_t> pid;
  std::optional<uint32_t> tid;
  uint32_t cpu = kNoCpu;
  std::optional<Nanoseconds> time;
  std::optional<int64_t> period;
  std::string_view event;
  // A tracepoint's fields, or the one frame of a sample without a chain. Its padding is kept.
  std::string_view rest;
};

// "ADDRESS symbol+0xOFFSET (module)".
struct FrameLine {
  uint64_t address = 0;
  std::string_view symbol;  // Empty if not known.
  std::string_view module;
  bool inlined = false;
};

// With `only_padded_ids`, a number that perf has not padded is the end of the thread's name.
std::optional<SampleLine> ParseSampleLine(std::string_view line, bool only_padded_ids = false);
// It goes by a word that is too long for a thread's name, so it needs no other column.
bool NamesSideBandRecord(std::string_view line);

// What a line may hold, besides a period and a frame.
struct BareColumns {
  bool has_name = true;
  bool has_event = true;
  bool has_id = true;
};
// For text whose -F has too few columns for ParseSampleLine. The line must keep its indentation.
SampleLine ParseBareLine(std::string_view line, BareColumns columns = {});
std::optional<FrameLine> ParseFrameLine(std::string_view line);

// Without the fields that perf prints after a sample's frames: registers, branches, instructions,
// physical addresses and page sizes. Empty if the text, with its padding, holds only those.
std::string_view WithoutLaterFields(std::string_view text);
// Finds the frame in the rest of a sample's line, after any address, data source or weight.
// `rest` keeps what precedes it.
std::optional<FrameLine> TakeFrame(std::string_view& rest, bool after_trace);

}  // namespace cairn::perf
