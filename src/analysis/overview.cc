#include "analysis/overview.h"

#include <algorithm>

#include "analysis/health/stack_breaks.h"
#include "analysis/query/cells.h"
#include "analysis/waits.h"
#include "profile/facts.h"

namespace cairn {
namespace {

// Context switches give exact times, but only samples can say which function used them.
std::vector<Nanoseconds> CpuByThread(const Profile& profile, const Selection& selection,
                                     const EventFilter& filter) {
  std::vector<Nanoseconds> cpu(profile.threads.size());
  const bool by_function = !selection.focus.empty() || !selection.ignore.empty();
  const EventSet* samples = profile.FindEvents(kProfileEvent);
  const auto add = [&](ThreadId thread, Nanoseconds time) { cpu[thread] += time; };
  if ((!by_function || samples == nullptr) && ForEachRun(profile, filter, add)) return cpu;
  for (const EventSet& events : profile.events) {
    if (!CpuFieldOf(events.kind) || (samples != nullptr && &events != samples)) continue;
    Selection by_cpu = selection;
    by_cpu.event = events.kind.name;
    by_cpu.weight = kCpuField;
    by_cpu.from = filter.from();
    return ThreadWeights(View(profile, by_cpu));
  }
  return cpu;
}

std::vector<ProcessTotal> Processes(const Profile& profile, const Selection& selection,
                                    const EventFilter& filter) {
  const std::vector<Nanoseconds> cpu = CpuByThread(profile, selection, filter);
  std::vector<ProcessTotal> totals(profile.processes.size());
  for (ThreadId id = 0; id < profile.threads.size(); ++id) {
    if (!filter.HasThread(id)) continue;
    const Thread& thread = profile.threads[id];
    ProcessTotal& total = totals[thread.process];
    total.id = thread.process;
    total.cpu += cpu[id];
    total.threads.push_back({thread.tid, thread.name, cpu[id]});
  }
  std::erase_if(totals, [](const ProcessTotal& total) { return total.threads.empty(); });
  std::ranges::stable_sort(totals, std::greater(), &ProcessTotal::cpu);
  for (ProcessTotal& total : totals) {
    std::ranges::stable_sort(total.threads, std::greater(), &ThreadTotal::cpu);
  }
  return totals;
}

StackHealth Health(const Profile& profile, const std::vector<uint64_t>& counts) {
  StackHealth health;
  const std::vector<StackEnd> ends = profile.StackEnds();
  for (StackId id = 0; id < counts.size(); ++id) {
    if (counts[id] == 0 || !CountsAsStack(id, ends[id])) continue;
    health.stacks += counts[id];
    if (!IsBroken(ends[id])) continue;
    health.broken += counts[id];
    health.broken_by_cause[ends[id]] += counts[id];
  }
  return health;
}

// Other tools do not mark their broken stacks, so those are judged as `doctor` judges them.
void AddUnmarkedBreaks(const View& view, bool all_kinds, StackHealth& health) {
  const Profile& profile = view.profile();
  const StackBreaks breaks(profile);
  const std::vector<StackEnd> ends = profile.StackEnds();
  for (const EventSet& events : profile.events) {
    if (!all_kinds && &events != &view.events()) continue;
    const Cells cells = SumByThreadAndStack(view.Counting(events));
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      const StackId stack = cells.examples.stacks[cell];
      const Break found = breaks.Of(cells.examples.threads[cell], stack);
      if (ends[stack] != StackEnd::kRoot || !found.broken()) continue;
      health.broken += cells.WeightOf(cell);
      health.broken_by_cause[found.end] += cells.WeightOf(cell);
    }
  }
}

// Each stack counts for the module of its innermost nameless frame.
std::vector<NamelessModule> Nameless(const Profile& profile, const std::vector<uint64_t>& counts) {
  constexpr ModuleId kNone = UINT32_MAX;
  std::vector<ModuleId> innermost(counts.size(), kNone);
  std::vector<NamelessModule> modules(profile.modules.size());
  for (StackId id = kFirstStack; id < counts.size(); ++id) {
    const auto [caller, frame] = profile.stacks[id];
    const std::span<const Line> lines = profile.LinesOf(frame);
    const bool named = !lines.empty() && profile.functions[lines[0].function].name != 0;
    const ModuleId module = innermost[id] =
        named ? innermost[caller] : profile.frames[frame].module;
    if (module != kNone) modules[module] = {module, modules[module].stacks + counts[id]};
  }
  std::erase_if(modules, [](const NamelessModule& module) { return module.stacks == 0; });
  std::ranges::stable_sort(modules, std::greater(), &NamelessModule::stacks);
  return modules;
}

}  // namespace

Overview Summarize(const Profile& profile, const Selection& selection) {
  const View view(profile, selection);
  const EventFilter& filter = view.filter();
  Overview overview;
  std::vector<uint64_t> counts(profile.stacks.size());
  for (KindId kind = 0; kind < profile.events.size(); ++kind) {
    const EventSet& events = profile.events[kind];
    if (!selection.event.empty() && &events != &view.events()) continue;
    const uint64_t count = AddStackWeights(view.Counting(events), counts);
    overview.events.push_back({events.kind.name, count, profile.LostOf(kind)});
  }
  overview.processes = Processes(profile, selection, filter);
  for (const ProcessTotal& process : overview.processes) overview.cpu += process.cpu;
  overview.health = Health(profile, counts);
  if (facts::Text(profile, facts::kCapture).empty()) {
    AddUnmarkedBreaks(view, selection.event.empty(), overview.health);
  }
  overview.nameless = Nameless(profile, counts);
  return overview;
}

}  // namespace cairn
