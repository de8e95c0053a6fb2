#include "live/recent_slices.h"

#include <absl/container/flat_hash_map.h>

#include "profile/copier.h"
#include "profile/scan.h"

namespace cairn {

void RecentSlices::Add(Slice slice) {
  auto profile = std::make_shared<const Profile>(std::move(slice.builder).Finish());
  const std::lock_guard lock(mutex_);
  slices_.push_back(std::move(profile));
  Nanoseconds total = 0;
  for (const auto& held : slices_) total += held->Duration();
  for (; total - slices_.front()->Duration() >= length_; slices_.pop_front())
    total -= slices_.front()->Duration();
}

RecentSlices::Slices RecentSlices::Get() const {
  const std::lock_guard lock(mutex_);
  return slices_;
}

ProfileBuilder JoinSlices(const RecentSlices::Slices& slices) {
  ProfileBuilder all;
  if (slices.empty()) return all;
  for (const EventSet& events : slices.front()->events) all.AddKind(events.kind);
  for (const auto& [key, value] : slices.front()->facts) {
    if (key != facts::kSeries) all.SetFact(key, value);
  }
  absl::flat_hash_map<uint64_t, ProcessId> processes;  // These two by their keys.
  absl::flat_hash_map<uint64_t, ThreadId> threads;
  facts::Sums sums;
  Nanoseconds start = 0;
  for (const auto& slice : slices) {
    std::vector<ThreadId> thread_ids;
    for (Thread thread : slice->threads) {
      const Process& process = slice->processes[thread.process];
      if (!processes.contains(process.key)) processes[process.key] = all.AddProcess(process);
      all.SetProcess(thread.process = processes[process.key], process);
      if (!threads.contains(thread.key)) threads[thread.key] = all.AddThread(thread);
      all.SetThread(thread_ids.emplace_back(threads[thread.key]), thread);
    }
    ProfileCopier copier(*slice, all);
    for (KindId kind = 0; kind < slice->events.size(); ++kind) {
      std::vector<int64_t> values(slice->events[kind].kind.fields.size());
      Scan(slice->events[kind], {Columns::All()})
          .ForEachRow([&](const EventBlock& block, size_t row) {
            for (size_t i = 0; i < values.size(); ++i) values[i] = block.values[i][row];
            all.AddEvent(kind, {start + block.times[row], thread_ids[block.threads[row]],
                                copier.StackOf(block.stacks[row]), block.cpus[row], values});
          });
    }
    for (const Loss& loss : slice->losses) all.AddLoss({loss.kind, start + loss.time, loss.count});
    for (const auto& [key, sum] : facts::SumsOf(*slice)) sums[key] += sum;
    start += slice->Duration();
  }
  for (const auto& [key, sum] : sums) all.SetFact(key, std::to_string(sum));
  all.SetFact(facts::kDuration, std::to_string(start));
  return all;
}

}  // namespace cairn
