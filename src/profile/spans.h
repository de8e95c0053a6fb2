#pragma once

#include "profile/events.h"

// The events that stand for a stretch of one thread's time. Each has the time and the stack of its
// start, kDurationField, and kOpenField.
namespace cairn::spans {

inline constexpr std::string_view kDurationField = "duration";

// 1 if other goroutines or fibers may have had the thread meanwhile, or it ended on another thread.
inline constexpr std::string_view kSwitchedField = "switched";

// The names of the kinds of probed calls, and of USDT probes, start with these.
inline constexpr std::string_view kCallPrefix = "call:";
inline constexpr std::string_view kUsdtPrefix = "usdt:";

// These three come from <cairn/span.h>. A mark is a moment, and has only a name.
inline constexpr std::string_view kSpanEvent = "Span";
inline constexpr std::string_view kMarkEvent = "Mark";
inline constexpr std::string_view kNameField = "name";

// The time for which a thread had one value for one key. It has no stack. Those of one thread
// and key do not overlap. A reader gives every other event a field for each key, such as
// "tag:user".
inline constexpr std::string_view kTagEvent = "Tag";
inline constexpr std::string_view kTagPrefix = "tag:";
inline constexpr std::string_view kKeyField = "key";
inline constexpr std::string_view kValueField = "value";

// Whether a kind's events are stretches of a program's own work, and not of the kernel's.
inline bool IsProgramsWork(const EventKind& kind) {
  return kind.FindField(kDurationField, FieldType::kDuration) &&
         (kind.name == kSpanEvent || kind.name.starts_with(kCallPrefix) ||
          kind.name.starts_with(kUsdtPrefix));
}

}  // namespace cairn::spans
