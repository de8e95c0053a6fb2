#include "analysis/task_tracks.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "analysis/field_text.h"
#include "analysis/histogram.h"
#include "analysis/view.h"
#include "profile/waits.h"

namespace cairn {
namespace {

// The events that say how busy a thread was.
class BusyEvents {
 public:
  BusyEvents(const Profile& profile, const Selection& selection, const EventFilter& filter)
      : filter_(filter), table_(&ChooseTable(profile, selection.event)) {
    // Only samples can say which function used the time.
    const bool by_function = !selection.focus.empty() || !selection.ignore.empty();
    for (const std::string_view name : {by_function ? "" : waits::kEvent, kProfileEvent}) {
      const EventTable* table = profile.FindEvents(name);
      if (table == nullptr || table->size() == 0) continue;
      // Totals all lie at time zero, which leaves no room to spread their CPU time.
      const auto* cpu = table->times[table->size() - 1] != 0 ? CpuTimeOf(*table) : nullptr;
      for (size_t row = 0; cpu != nullptr && cpu_ == nullptr && row < cpu->size(); ++row) {
        if ((*cpu)[row] > 0) cpu_ = cpu;
      }
      if (cpu_ != nullptr || name == kProfileEvent) table_ = table;
      if (cpu_ != nullptr) break;
    }
  }

  bool is_cpu() const { return cpu_ != nullptr; }
  const EventTable& table() const { return *table_; }

  // Calls visit(thread, start, end, amount). CPU time lies before its event, and is cut to the
  // range.
  void ForEach(auto visit) const {
    const EventTable& table = *table_;
    if (!is_cpu()) {
      const Weight count(table, kCountField);
      return filter_.ForEachRow(table, [&](size_t row) {
        visit(table.threads[row], table.times[row], table.times[row], count.Of(row));
      });
    }
    const bool short_runs = table.kind.name == kProfileEvent && filter_.to() < kEndOfTime - kSecond;
    const size_t last = short_runs ? table.LowerBound(filter_.to() + kSecond) : table.size();
    for (size_t row = table.LowerBound(filter_.from()); row < last; ++row) {
      const Nanoseconds time = table.times[row];
      const Nanoseconds ran = std::min<Nanoseconds>(std::max<int64_t>((*cpu_)[row], 0), time);
      const Nanoseconds start = std::max(time - ran, filter_.from());
      const Nanoseconds end = std::min(time, filter_.to());
      if (start <= end && filter_.HasStack(table.stacks[row])) {
        visit(table.threads[row], start, end, end - start);
      }
    }
  }

 private:
  const EventFilter& filter_;
  const EventTable* table_;
  const Column<int64_t>* cpu_ = nullptr;
};

// Calls visit(thread, start, woken, end) for each wait that reaches into the range.
void ForEachWait(const Profile& profile, const EventFilter& filter, auto visit) {
  const EventTable* table = profile.FindEvents(waits::kEvent);
  const auto* blocked = table != nullptr ? table->FindValues(waits::kWaitField) : nullptr;
  const auto* ready = table != nullptr ? table->FindValues(waits::kReadyField) : nullptr;
  if (blocked == nullptr || ready == nullptr) return;
  for (size_t row = 0, last = table->LowerBound(filter.to()); row < last; ++row) {
    const Nanoseconds woken = table->times[row] + std::max<int64_t>((*blocked)[row], 0);
    const Nanoseconds end = woken + std::max<int64_t>((*ready)[row], 0);
    if (end > filter.from() && filter.HasStack(table->stacks[row])) {
      visit(table->threads[row], table->times[row], woken, end);
    }
  }
}

// Every process, with those of its threads that did anything or are selected, busiest first.
std::vector<ProcessTrack> RankTasks(const Profile& profile, const Selection& selection,
                                    const EventFilter& filter, const BusyEvents& source,
                                    const std::string& search) {
  std::vector<uint64_t> weights(profile.threads.size());
  std::vector<uint64_t> events(weights.size());
  source.ForEach([&](ThreadId id, Nanoseconds, Nanoseconds, uint64_t more) {
    weights[id] += more;
    if (more == 0) events[id] |= 1;
  });
  ForEachWait(profile, filter, [&](ThreadId id, auto...) { events[id] |= 1; });
  if (const EventTable& table = ChooseTable(profile, selection.event); &table != &source.table()) {
    filter.ForEachRow(table, [&](size_t row) { ++events[table.threads[row]]; });
  }
  for (const ThreadId id : selection.exact_threads.value_or(std::vector<ThreadId>())) ++events[id];

  const std::string wanted = absl::AsciiStrToLower(search);
  std::vector<ProcessTrack> processes(profile.processes.size());
  for (ThreadId id = 0; id < weights.size(); ++id) {
    const ProcessId process = profile.threads[id].process;
    if (weights[id] == 0 && events[id] == 0) continue;
    if (!wanted.empty()) {
      const std::string text = ProcessText(profile, process) + " " + ThreadText(profile, id);
      if (absl::AsciiStrToLower(text).find(wanted) == std::string::npos) continue;
    }
    processes[process].id = process;
    processes[process].weight += weights[id];
    processes[process].threads.push_back({{id, weights[id]}});
  }
  std::erase_if(processes, [](const ProcessTrack& track) { return track.threads.empty(); });
  const auto rank = [&](const TaskTrack& track) {
    return std::pair(track.weight, events[track.id]);
  };
  for (ProcessTrack& track : processes)
    std::ranges::stable_sort(track.threads, std::greater(), rank);
  std::ranges::stable_sort(processes, std::greater(), &TaskTrack::weight);
  return processes;
}

}  // namespace

TaskTracks::TaskTracks(const Profile& profile, const Selection& selection,
                       const TrackOptions& options) {
  const EventFilter filter(profile, {.from = selection.from,
                                     .to = selection.to,
                                     .focus = selection.focus,
                                     .ignore = selection.ignore});
  const BusyEvents source(profile, selection, filter);
  is_cpu = source.is_cpu();
  processes = RankTasks(profile, selection, filter, source, options.search);

  // A listed thread has histograms of its own. The others of a process share one.
  struct Sums {
    Histogram busy;
    std::optional<Histogram> blocked;
    std::optional<Histogram> ready;
  };
  const Histogram blank(filter.from(), std::min(filter.to(), profile.Duration()), options.bins);
  std::deque<Sums> sums;
  std::vector<Sums*> of_thread(profile.threads.size());
  std::vector<Sums*> of_process;
  for (ProcessTrack& process : processes) {
    if (of_process.size() == options.max_processes || sums.size() >= options.max_tracks) break;
    of_process.push_back(&sums.emplace_back(Sums{blank}));
    for (size_t i = 0; i < process.threads.size(); ++i) {
      of_thread[process.threads[i].id] =
          i < options.max_threads ? &sums.emplace_back(Sums{blank}) : of_process.back();
    }
    process.unlisted_threads =
        std::max(process.threads.size(), options.max_threads) - options.max_threads;
    process.threads.resize(process.threads.size() - process.unlisted_threads);
  }
  unlisted_processes = processes.size() - of_process.size();
  processes.resize(of_process.size());

  source.ForEach([&](ThreadId id, Nanoseconds start, Nanoseconds end, uint64_t amount) {
    if (of_thread[id] == nullptr) return;
    if (is_cpu) return of_thread[id]->busy.AddLevel(start, end, 1);
    of_thread[id]->busy.AddPoint(start, static_cast<double>(amount));
  });
  ForEachWait(profile, filter,
              [&](ThreadId id, Nanoseconds start, Nanoseconds woken, Nanoseconds end) {
                Sums* thread = of_thread[id];
                if (thread == nullptr) return;
                if (!thread->blocked) thread->blocked = thread->ready = blank;
                thread->blocked->AddLevel(start, woken, 1);
                thread->ready->AddLevel(woken, end, 1);
              });
  for (size_t i = 0; i < processes.size(); ++i) {
    std::vector<double>& bins = processes[i].bins = of_process[i]->busy.Values();
    for (ThreadTrack& track : processes[i].threads) {
      const Sums& thread = *of_thread[track.id];
      track.bins = thread.busy.Values();
      std::ranges::transform(bins, track.bins, bins.begin(), std::plus());
      if (!thread.blocked) continue;
      track.blocked = thread.blocked->Values();
      track.ready = thread.ready->Values();
    }
  }
}

}  // namespace cairn
