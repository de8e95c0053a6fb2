#pragma once

#include <linux/perf_event.h>

#include <functional>
#include <string>

#include "ingest/ingest.h"

namespace cairn {

// One firing of a probe.
struct RawEvent {
  StackRecord stack;
  uint32_t cpu = kNoCpu;
  uint64_t period = 0;
  uint64_t address = 0;
  Bytes payload;
};

// One source of events in the kernel, and what becomes of them. Either capture can serve it.
struct Probe {
  std::string name;
  perf_event_attr attributes{};  // Its type, configuration and rate; the capture sets the rest.
  bool user_stack = true;
  bool kernel_stack = true;
  KindId kind = 0;  // Its losses count against this.
  std::function<void(const RawEvent&)> handle;
};

}  // namespace cairn
