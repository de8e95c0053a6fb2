#include "cli/progress_line.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <utility>

#include "base/work_meter.h"

namespace cairn {
namespace {

struct ProgressState {
  std::mutex mutex;
  bool shown = false;
  std::atomic<bool> has_printed = false;  // Since the painter last looked.
};

ProgressState& Progress() {
  static ProgressState state;
  return state;
}

void EraseProgress(ProgressState& state) {
  if (std::exchange(state.shown, false)) std::fputs("\r\x1b[K", stderr);
}

void PaintProgress(const std::stop_token& stop) {
  constexpr auto kPause = std::chrono::milliseconds(400);
  ProgressState& state = Progress();
  std::condition_variable_any woken;
  std::unique_lock lock(state.mutex);
  while (!woken.wait_for(lock, stop, kPause, [&] { return stop.stop_requested(); })) {
    const std::optional<double> percent = WorkMeter::PercentDone();
    if (state.has_printed.exchange(false) || !percent) {
      EraseProgress(state);
    } else {
      std::fputs(fmt::format("\rReading events: {:.0f}%\x1b[K", *percent).c_str(), stderr);
      state.shown = true;
    }
  }
  EraseProgress(state);
}

}  // namespace

ProgressLine::ProgressLine() {
  if (isatty(STDERR_FILENO) != 0) painter_ = std::jthread(PaintProgress);
}

ProgressLine::~ProgressLine() = default;

void ProgressLine::Hide() {
  ProgressState& state = Progress();
  if (state.has_printed) return;
  const std::scoped_lock lock(state.mutex);
  state.has_printed = true;
  EraseProgress(state);
}

}  // namespace cairn
