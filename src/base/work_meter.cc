#include "base/work_meter.h"

#include <algorithm>

#include "base/text.h"

namespace cairn {
namespace {

std::atomic<uint64_t> all_planned_steps = 0;
std::atomic<uint64_t> all_done_steps = 0;

}  // namespace

WorkMeter::WorkMeter(uint64_t steps) : planned_(steps) { all_planned_steps += steps; }

WorkMeter::~WorkMeter() {
  all_done_steps -= done_;
  all_planned_steps -= planned_;
}

void WorkMeter::Advance(uint64_t steps) {
  done_ += steps;
  all_done_steps += steps;
}

std::optional<double> WorkMeter::PercentDone() {
  const uint64_t planned = all_planned_steps;
  if (planned == 0) return std::nullopt;
  return Percent(std::min(all_done_steps.load(), planned), planned);
}

}  // namespace cairn
