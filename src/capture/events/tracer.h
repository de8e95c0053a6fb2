#pragma once

#include <functional>
#include <memory>

#include "capture/events/kernel_frames.h"
#include "capture/events/recipe.h"
#include "capture/target.h"

namespace cairn {

// What the makers of events share during one recording. All of it outlives them.
struct TraceContext {
  Ingest& ingest;
  FollowedTasks& followed;
  Tracefs& tracefs;
  uint32_t frequency;
  std::function<void(const std::string&)> warn;
  // A program asks for a save, at this time since the start.
  std::function<void(Nanoseconds, const std::string& reason)> ask_to_save;
  KernelFrames kernel_frames;
  std::vector<Probe> probes;
};

// Makes events that join several firings of probes, and so has some open at any time. Those hold
// keys, since a segment may be sealed before they end. The replay thread owns it.
class Tracer {
 public:
  virtual ~Tracer() = default;

  // The recording begins.
  virtual void Start() {}
  // Before each batch of records.
  virtual void Update() {}
  // After each, but for those that are replayed once the recording has ended.
  virtual void Poll() {}
  // The probes are on, and the followed tasks have been running since before then.
  virtual void JoinRunningTasks() {}
  // Adds the events that are open, as if the recording ended now. They stay open.
  virtual void AddOpenEvents(Nanoseconds /*now*/) {}
  virtual void Finish(Nanoseconds end) { AddOpenEvents(end); }
};

// Adds the probes for the events to the context.
std::vector<std::unique_ptr<Tracer>> Trace(std::span<const WantedEvent> events,
                                           TraceContext& context);

}  // namespace cairn
