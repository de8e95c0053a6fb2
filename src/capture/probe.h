#pragma once

#include <linux/perf_event.h>

#include <functional>
#include <string>

#include "ingest/ingest.h"
#include "profile/losses.h"

namespace cairn {

// One firing of a probe.
struct RawEvent {
  StackRecord stack;
  uint32_t cpu = kNoCpu;
  uint64_t period = 0;
  uint64_t address = 0;
  Bytes payload;
};

// Where a probe attaches. All but the first are BPF programs made for the purpose: they cost less
// than tracepoints do, and see more. Their payloads are in bpf/protocol.h.
enum class Hook : uint8_t {
  kPerfEvent,
  kSwitchOut,
  kSwitchIn,
  kWake,
  kResume,  // A sample of the blocks that end. Its period is the blocked time that it stands for.
  kCallEntry,
  kCallExit,
  kHeapCall,
  kSite,
  kTaskList
};

// One source of events in the kernel, and what becomes of them.
struct Probe {
  std::string name;
  // Its type, configuration and rate; the capture sets the rest. With `context_switch`, each switch
  // in is handled too, as an event without a payload.
  perf_event_attr attributes{};
  bool user_stack = true;
  bool kernel_stack = true;
  std::vector<KindId> kinds;  // Its losses count against these.
  // Or, if it only completes the events of another probe, as this.
  const losses::Kind* loss = nullptr;
  std::function<void(const RawEvent&)> handle;

  // For samples in the kernel capture: only about one in so many is taken, with a period that makes
  // up for the rest. It may be changed between batches.
  uint16_t stride = 1;

  bool any_task = false;  // It fires outside the recorded processes, and is wanted there too.
  // For a tracepoint, as in cairn_probe.
  uint16_t payload_bytes = 0;
  uint16_t extent_offset = 0;
  std::string filter;         // In the language of tracepoints. Only the copy capture has it.
  std::string uprobe_binary;  // Empty unless it is a uprobe.
  // For any kind of uprobe: what to do instead, should it slow the program.
  std::string cheaper_choice;

  // For kResume, where the kernel has no tracepoint for it: the function that ends a switch.
  std::string kprobe_function;

  Hook hook = Hook::kPerfEvent;
  std::vector<uint16_t> system_calls;
  uint8_t path_argument = 0;
  uint32_t resumes_in_second = 0;  // As in cairn_settings.
  // The last three hooks are attached by their maker, who is given the program and the probe's
  // index.
  std::function<void(int program, uint16_t index)> on_loaded;
  std::function<void(int map)> on_site_map;  // For kSite: the map of bpf/sites.h.
  bool attaches_in_bulk = false;  // As uprobe_multi links, which take a program of their own type.
  bool needs_bpf = false;         // A recording that has it cannot use the copy capture.
  // What the copy capture uses in place of a hook, if anything.
  std::function<std::vector<Probe>()> without_bpf;

  bool IsTracepoint() const {
    return hook == Hook::kPerfEvent && attributes.type == PERF_TYPE_TRACEPOINT;
  }
  // Arm's hardware counters refuse to.
  bool CanExcludeIdle() const { return attributes.type == PERF_TYPE_SOFTWARE; }
  // They point into the probe.
  perf_event_attr Attributes() const {
    perf_event_attr whole = attributes;
    if (!uprobe_binary.empty())
      whole.uprobe_path = reinterpret_cast<uintptr_t>(uprobe_binary.c_str());
    if (!kprobe_function.empty())
      whole.kprobe_func = reinterpret_cast<uintptr_t>(kprobe_function.c_str());
    return whole;
  }
  void CountLoss(Ingest& ingest, Nanoseconds time, uint64_t count) const {
    for (const KindId kind : kinds) ingest.AddLoss(kind, time, count);
    if (kinds.empty() && loss != nullptr) ingest.AddLoss(*loss, count);
  }
};

}  // namespace cairn
