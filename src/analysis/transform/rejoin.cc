#include "analysis/transform/rejoin.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "analysis/health/stack_breaks.h"
#include "analysis/stacks/call_paths.h"
#include "analysis/transform/stack_editor.h"
#include "base/text.h"

namespace cairn {
namespace {

struct Graft {
  ThreadId thread = 0;
  StackId broken = 0;
  StackId last_good = 0;
  uint64_t count = 0;
  StackId callers = 0;
};

class GraftFinder {
 public:
  explicit GraftFinder(const Profile& profile)
      : profile_(profile),
        breaks_(profile),
        paths_(profile),
        labels_(profile.stacks.size()),
        visitor_(profile.stacks.size(), UINT32_MAX) {
    absl::flat_hash_map<std::pair<uint32_t, FunctionId>, uint32_t> ids;
    for (StackId id = kFirstStack; id < labels_.size(); ++id) {
      const auto [caller, frame] = profile.stacks[id];
      labels_[id] = labels_[caller];
      if (!profile.IsInserted(frame) || breaks_.IsGarbage(frame)) continue;
      labels_[id] =
          ids.try_emplace({labels_[caller], breaks_.FunctionOf(id)}, ids.size() + 1).first->second;
    }
  }

  // In stacks of events.
  struct Tallies {
    uint64_t broken = 0;
    uint64_t grafted = 0;
    uint64_t ambiguous = 0;
  };

  const Tallies& tallies() const { return tallies_; }

  std::vector<Graft> Find() {
    const std::vector<ThreadStack>& uses = breaks_.uses();
    for (auto first = uses.begin(); first != uses.end();) {
      const auto end = std::ranges::upper_bound(uses, first->thread, {}, &ThreadStack::thread);
      FindInThread({first, end});
      first = end;
    }
    return std::move(grafts_);
  }

 private:
  // A function, under a sequence of labels and interpreted frames.
  using Place = std::pair<FunctionId, uint32_t>;
  struct Callers {
    std::optional<StackId> stack;
    bool ambiguous = false;
  };

  Place PlaceOf(StackId stack) const { return {breaks_.FunctionOf(stack), labels_[stack]}; }

  // Nothing tells how many rounds of a recursion were cut off.
  bool Recurses(const Graft& graft) const {
    for (StackId id = graft.broken; id != graft.last_good; id = profile_.stacks[id].caller) {
      if (PlaceOf(id) == PlaceOf(graft.last_good)) return true;
    }
    return false;
  }

  void FindInThread(std::span<const ThreadStack> uses) {
    absl::flat_hash_map<Place, Callers> places;
    std::vector<Graft> wanted;
    std::vector<StackId> whole;
    for (const auto& [thread, stack, count] : uses) {
      const Break found = breaks_.Of(thread, stack);
      tallies_.broken += found.broken() ? count : 0;
      if (!found.broken()) {
        whole.push_back(stack);
      } else if (breaks_.FunctionOf(found.last_good) != StackBreaks::kNoFunction) {
        wanted.push_back({thread, stack, found.last_good, count});
        places.try_emplace(PlaceOf(found.last_good));
      }
    }
    if (wanted.empty()) return;
    const ThreadId thread = uses.front().thread;
    for (StackId id : whole) {
      for (; id >= kFirstStack && std::exchange(visitor_[id], thread) != thread;
           id = profile_.stacks[id].caller) {
        const auto place = places.find(PlaceOf(id));
        if (place == places.end()) continue;
        Callers& callers = place->second;
        const StackId caller = profile_.stacks[id].caller;
        if (!callers.stack) callers.stack = caller;
        callers.ambiguous |= paths_.PathOf(*callers.stack) != paths_.PathOf(caller);
      }
    }
    for (Graft& graft : wanted) {
      const Callers& callers = places[PlaceOf(graft.last_good)];
      if (!callers.stack) continue;
      const bool is_ambiguous = callers.ambiguous || Recurses(graft);
      (is_ambiguous ? tallies_.ambiguous : tallies_.grafted) += graft.count;
      if (is_ambiguous) continue;
      graft.callers = *callers.stack;
      grafts_.push_back(graft);
    }
  }

  const Profile& profile_;
  StackBreaks breaks_;
  CallPaths paths_;
  std::vector<uint32_t> labels_;  // By StackId: equal if the stacks have the same labels.
  std::vector<ThreadId> visitor_;
  std::vector<Graft> grafts_;
  Tallies tallies_;
};

std::string DescribeGrafts(const GraftFinder::Tallies& tallies) {
  const auto [broken, grafted, ambiguous] = tallies;
  if (broken == 0) return "--rejoin has no effect, since no stack is broken";
  std::string text =
      fmt::format("--rejoin has inferred the callers of {} of {}",
                  grafted > 0 ? WithCommas(grafted) : "none", Counted(broken, "broken stack"));
  if (ambiguous > 0) text += fmt::format("; {} could have several", WithCommas(ambiguous));
  if (const uint64_t unseen = broken - grafted - ambiguous; unseen > 0)
    text += fmt::format("; {} end in a function that no whole stack of their thread has",
                        WithCommas(unseen));
  return grafted > 0 ? text
                     : text +
                           ". `cairn doctor` says how to mend the breaks, and --start-at or `cairn "
                           "butterfly` joins stacks at a function";
}

}  // namespace

void Rejoin(Profile& profile) {
  GraftFinder finder(profile);
  const std::vector<Graft> grafts = finder.Find();
  profile.warnings.push_back(DescribeGrafts(finder.tallies()));
  if (grafts.empty()) return;
  StackEditor editor(profile);
  absl::flat_hash_map<FrameId, FrameId> marked;
  const auto mark = [&](FrameId id) {
    Frame frame = profile.frames[id];
    // The broken stack had these too, so they are no guess.
    if (profile.IsInserted(id)) return id;
    frame.flags |= Frame::kGrafted;
    const auto [entry, added] = marked.try_emplace(id);
    if (added) entry->second = editor.AddFrame(frame, profile.frame_lines[id]);
    return entry->second;
  };
  absl::flat_hash_map<std::pair<ThreadId, StackId>, StackId> rejoined;
  std::vector<FrameId> inner;
  for (const auto& [thread, broken, last_good, count, callers] : grafts) {
    StackId stack = EmptyStack(StackEnd::kRoot);
    for (const FrameId frame : profile.FramesOf(callers)) stack = editor.Push(stack, mark(frame));
    for (StackId id = broken; id >= last_good; id = profile.stacks[id].caller) {
      inner.push_back(profile.stacks[id].frame);
    }
    for (; !inner.empty(); inner.pop_back()) stack = editor.Push(stack, inner.back());
    rejoined[{thread, broken}] = stack;
  }
  const auto replace =
      [ids = std::make_shared<const decltype(rejoined)>(std::move(rejoined))](EventBlock& block) {
        Column<StackId> stacks;
        stacks.reserve(block.size());
        for (size_t row = 0; row < block.size(); ++row) {
          const auto found = ids->find(std::pair(block.threads[row], block.stacks[row]));
          stacks.push_back(found != ids->end() ? found->second : block.stacks[row]);
        }
        block.stacks = std::move(stacks);
      };
  for (EventSet& events : profile.events) {
    events.rewrites.push_back({{kThreadColumn, kStackColumn}, replace});
  }
}

}  // namespace cairn
