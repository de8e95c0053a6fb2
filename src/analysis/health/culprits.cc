#include "analysis/health/culprits.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "analysis/query/cells.h"
#include "profile/facts.h"

namespace cairn {
namespace {

struct Amount {
  uint64_t count = 0;
  uint64_t weight = 0;
};

class Blame {
 public:
  Blame(const Profile& profile, const StackBreaks& breaks)
      : profile_(profile), breaks_(breaks), repair_(profile.stacks.size()), top_(repair_.size()) {
    // Without the unwind info, there was nothing to repair.
    const std::string_view sources = facts::Text(profile, facts::kUnwinder);
    const bool tried_cfi = sources.empty() || sources == "auto" || sources.starts_with("cfi") ||
                           sources.starts_with("pdata");
    constexpr uint32_t kTopDepth = 256;
    for (StackId id = kFirstStack; id < repair_.size(); ++id) {
      const auto [caller, frame] = profile.stacks[id];
      const FrameSource source = profile.frames[frame].source;
      // A root has no caller to find, and generated code no source to fix.
      const bool repaired = tried_cfi && breaks.DepthOf(id) > 1 &&
                            profile.KindOf(frame) != ModuleKind::kGenerated &&
                            (source == FrameSource::kCode || source == FrameSource::kCodeOverCfi);
      // A run of one function's frames counts by its first, which keeps these chains short.
      const bool again = breaks.FunctionOf(repair_[caller]) == breaks.FunctionOf(id);
      repair_[id] = repaired && !again ? id : repair_[caller];
      top_[id] = breaks.DepthOf(id) <= kTopDepth ? id : top_[caller];
    }
  }

  void AddBroken(ThreadId thread, StackId stack, const Break& found, Amount amount) {
    StackId place = found.last_good != 0 ? found.last_good : stack;
    if (found.end == StackEnd::kDepthLimit) place = MostRepeated(top_[stack]);
    const bool blameless =
        (found.last_good == 0 && found.signs == 0) || found.end == StackEnd::kOverload ||
        found.end == StackEnd::kLostMappings || found.end == StackEnd::kRuntimeFrames;
    Culprit& culprit = Add(blameless ? 0 : place, false, found.end, thread, amount);
    culprit.depth = std::max(culprit.depth, breaks_.DepthOf(stack));
    for (const Break::Sign sign :
         {Break::kNoCodeAddress, Break::kBareLabels, Break::kOtherRoot, Break::kSameDepth}) {
      if ((found.signs & sign) != 0) culprit.signs[sign] += amount.count;
    }
    if (found.end == StackEnd::kDepthLimit) return;
    for (StackId id = top_[place]; id >= kFirstStack; id = profile_.stacks[id].caller) {
      const FrameId frame = profile_.stacks[id].frame;
      if (breaks_.IsGarbage(frame)) {
        culprit.garbage.insert(frame);
      } else if (profile_.frames[frame].Has(Frame::kLabel)) {
        culprit.labels.insert(frame);
      }
    }
  }

  // False if the stack needed no repair.
  bool AddRepaired(ThreadId thread, StackId stack, Amount amount) {
    absl::flat_hash_set<FunctionId> seen;
    for (StackId id = repair_[stack]; id != 0; id = repair_[profile_.stacks[id].caller]) {
      if (!seen.insert(breaks_.FunctionOf(id)).second) continue;
      const bool missing = profile_.frames[profile_.stacks[id].frame].source == FrameSource::kCode;
      Add(id, true, missing ? StackEnd::kNoUnwindInfo : StackEnd::kBadReturnAddress, thread,
          amount);
    }
    return !seen.empty();
  }

  std::vector<Culprit> Finish() && {
    std::vector<Culprit> all;
    for (auto& [key, culprit] : culprits_) all.push_back(std::move(culprit));
    return all;
  }

 private:
  Culprit& Add(StackId place, bool repaired, StackEnd end, ThreadId thread, Amount amount) {
    const FunctionId function = breaks_.FunctionOf(place);
    const bool blameless = function == StackBreaks::kNoFunction;
    Culprit& culprit = culprits_[{function, repaired, blameless ? end : StackEnd::kRoot}];
    culprit.function = function;
    culprit.repaired = repaired;
    culprit.stacks += amount.count;
    culprit.weight += amount.weight;
    culprit.ends[end] += amount.count;
    culprit.threads[thread] += amount.count;
    if (!blameless) culprit.frames[profile_.stacks[place].frame] += amount.count;
    return culprit;
  }

  // Where a limit cuts a stack is chance. The function that fills it is to blame.
  StackId MostRepeated(StackId top) {
    const auto [entry, added] = most_repeated_.try_emplace(top);
    if (!added) return entry->second;
    std::map<FunctionId, uint64_t> counts;
    std::map<FunctionId, StackId> places;
    for (StackId id = top; id >= kFirstStack; id = profile_.stacks[id].caller) {
      if (profile_.IsInserted(profile_.stacks[id].frame)) continue;
      ++counts[breaks_.FunctionOf(id)];
      places[breaks_.FunctionOf(id)] = id;
    }
    if (counts.empty()) return top;
    const FunctionId function = Commonest(counts);
    const bool repeats = counts[function] > 1;
    return entry->second =
               repeats ? places[function] : std::ranges::min_element(places, {}, [](auto place) {
                                              return place.second;
                                            })->second;
  }

  const Profile& profile_;
  const StackBreaks& breaks_;
  std::vector<StackId> repair_;  // The innermost repaired frame of each stack, or zero.
  std::vector<StackId> top_;     // Its outermost frames.
  absl::flat_hash_map<StackId, StackId> most_repeated_;
  std::map<std::tuple<FunctionId, bool, StackEnd>, Culprit> culprits_;
};

}  // namespace

Culprits::Culprits(std::span<const View> views, const StackBreaks& breaks) {
  Blame blame(views.front().profile(), breaks);
  threads.resize(views.front().profile().threads.size());
  for (const View& view : views) {
    const Cells cells = SumByThreadAndStack(view);
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      const ThreadId thread = cells.examples.threads[cell];
      const StackId stack = cells.examples.stacks[cell];
      const Amount amount{cells.CountOf(cell), cells.WeightOf(cell)};
      const Break found = breaks.Of(thread, stack);
      if (amount.count == 0 || !CountsAsStack(stack, found.end)) continue;
      if (found.broken()) blame.AddBroken(thread, stack, found, amount);
      const bool needed_repair = !found.broken() && blame.AddRepaired(thread, stack, amount);
      threads[thread].thread = thread;
      for (StackTally* tally : std::array<StackTally*, 2>{this, &threads[thread]}) {
        tally->stacks += amount.count;
        tally->broken += found.broken() ? amount.count : 0;
        tally->repaired += needed_repair ? amount.count : 0;
      }
    }
  }
  std::erase_if(threads, [](const ThreadHealth& thread) { return thread.stacks == 0; });
  std::ranges::stable_sort(threads, std::greater(), [](const ThreadHealth& thread) {
    return std::tuple(thread.broken, thread.repaired, thread.stacks);
  });
  culprits = std::move(blame).Finish();
}

}  // namespace cairn
