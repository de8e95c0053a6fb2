#pragma once

#include "capture/recorder.h"
#include "live/pages.h"

namespace cairn {

struct LiveOptions {
  Nanoseconds window = 5 * kSecond;
  std::string output = "live.cairn";  // Saves are named live.1.cairn and so on.
};

struct LiveEnd {
  std::optional<Command::Exit> exit;  // Absent if the user has left the view.
  Page last_page;
};

// Records, and shows the last seconds in the terminal, until the user leaves or the processes end.
// What a command prints to the terminal meanwhile is shown afterwards.
LiveEnd RunLive(const LiveOptions& live, RecordOptions options);

}  // namespace cairn
