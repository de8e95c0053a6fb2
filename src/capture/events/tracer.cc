#include "capture/events/tracer.h"

#include "capture/events/counters.h"
#include "capture/events/disk_tracer.h"
#include "capture/events/off_cpu.h"
#include "capture/events/scheduler_tracer.h"
#include "capture/events/system_call_tracer.h"
#include "capture/events/uprobes.h"
#include "capture/sites/site_tracer.h"

namespace cairn {
namespace {

void AddTracepoint(const WantedEvent& wanted, const TracepointRecipe& recipe,
                   TraceContext& context) {
  const Tracepoint tracepoint = context.tracefs.Get(recipe.tracepoint);
  EventKind kind{wanted.name};
  for (const TracepointField& field : tracepoint.fields) AddForeignField(field, kind);
  Probe probe = tracepoint.MakeProbe(wanted.with_stack);
  probe.kinds = {context.ingest.builder().AddKind(kind)};
  probe.handle = [&ingest = context.ingest, tracepoint, accepts = recipe.accepts,
                  id = probe.kinds[0],
                  values = std::vector<int64_t>()](const RawEvent& event) mutable {
    if (accepts != nullptr && !accepts(tracepoint, event)) return;
    values.clear();
    for (const TracepointField& field : tracepoint.fields) {
      values.push_back(field.IsText() ? ingest.builder().String(field.Text(event.payload))
                                      : field.Number(event.payload));
    }
    ingest.AddEvent(id, event.stack, event.cpu, values);
  };
  context.probes.push_back(std::move(probe));
}

template <typename Kind>
std::vector<WantedEvent> Those(std::span<const WantedEvent> events) {
  std::vector<WantedEvent> those;
  std::ranges::copy_if(events, std::back_inserter(those), [](const WantedEvent& event) {
    return std::holds_alternative<Kind>(event.recipe);
  });
  return those;
}

}  // namespace

std::vector<std::unique_ptr<Tracer>> Trace(std::span<const WantedEvent> events,
                                           TraceContext& context) {
  std::vector<std::unique_ptr<Tracer>> tracers;
  // Each family is set up at its first member, so that the first kind asked for is the default one.
  std::array<bool, std::variant_size_v<Recipe>> seen{};
  for (const WantedEvent& event : events) {
    const Recipe& recipe = event.recipe;
    if (const auto* counter = std::get_if<CounterRecipe>(&recipe)) {
      AddCounter(event, *counter, context);
    } else if (const auto* traced = std::get_if<TracepointRecipe>(&recipe)) {
      AddTracepoint(event, *traced, context);
    } else if (const auto* uprobe = std::get_if<UprobeRecipe>(&recipe)) {
      AddUprobe(event, *uprobe, context);
    } else if (std::holds_alternative<OffCpuRecipe>(recipe)) {
      AddOffCpuSamples(event, context);
    } else if (std::exchange(seen.at(recipe.index()), true)) {
      continue;
    } else if (std::holds_alternative<CallRecipe>(recipe)) {
      tracers.push_back(TraceSystemCalls(Those<CallRecipe>(events), context));
    } else if (std::holds_alternative<SiteRecipe>(recipe)) {
      tracers.push_back(TraceSites(Those<SiteRecipe>(events), context));
    } else if (std::holds_alternative<DiskRecipe>(recipe)) {
      tracers.push_back(TraceDisks(Those<DiskRecipe>(events), context));
    } else {
      tracers.push_back(TraceScheduler(Those<SchedulerRecipe>(events), context));
    }
  }
  return tracers;
}

}  // namespace cairn
