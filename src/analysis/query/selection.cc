#include "analysis/query/selection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "analysis/query/function_pattern.h"
#include "analysis/query/weight.h"
#include "base/near_matches.h"

namespace cairn {
namespace {

bool MatchesAny(const std::vector<std::string>& wanted, uint32_t id, const std::string& name) {
  return wanted.empty() || std::ranges::any_of(wanted, [&](const std::string& one) {
           return MatchesTask(one, id, name);
         });
}

template <typename Task>
std::string ExplainTasks(std::string_view noun, const std::vector<std::string>& wanted,
                         const std::vector<Task>& tasks, uint32_t Task::* id) {
  constexpr size_t kListed = 8;
  std::vector<std::string> names;
  for (const Task& task : tasks) {
    if (MatchesAny(wanted, task.*id, task.name)) return "";
    names.push_back(fmt::format("{} ({})", task.name, task.*id));
  }
  if (wanted.empty()) return "";
  std::vector<std::string> near = NearMatches(wanted[0], names);
  if (near.empty()) near.assign(names.begin(), names.begin() + std::min(names.size(), kListed));
  return fmt::format("no {} matches '{}'; the recording has: {}", noun, wanted[0],
                     fmt::join(near, ", "));
}

}  // namespace

bool MatchesTask(const std::string& wanted, uint32_t id, const std::string& name) {
  if (wanted.empty() || wanted.find_first_not_of("0123456789") != std::string::npos) {
    return name.find(wanted) != std::string::npos;
  }
  uint32_t number = 0;
  return std::from_chars(wanted.data(), wanted.data() + wanted.size(), number).ec == std::errc() &&
         number == id;
}

EventFilter::EventFilter(const Profile& profile, const Selection& selection)
    // What is outstanding at the end of a range may have been allocated before it.
    : from_(IsOfHeldMemory(selection.weight) ? 0 : selection.from), to_(selection.to) {
  for (const Thread& thread : profile.threads) {
    const Process& process = profile.processes[thread.process];
    const bool selected = MatchesAny(selection.processes, process.pid, process.name) &&
                          MatchesAny(selection.threads, thread.tid, thread.name);
    const bool listed = !selection.exact_threads ||
                        std::ranges::binary_search(*selection.exact_threads, threads_.size());
    threads_.push_back(selected && listed ? 1 : 0);
  }
  for (const bool wanted : {true, false}) {
    for (const std::string& pattern : wanted ? selection.focus : selection.ignore) {
      const std::vector<bool> holds = StacksWith(profile, MatchFunctions(profile, pattern));
      stacks_.resize(holds.size(), true);
      for (StackId id = 0; id < holds.size(); ++id)
        stacks_[id] = stacks_[id] && holds[id] == wanted;
    }
  }
}

ScanRequest EventFilter::Request(const Columns& columns) const {
  ScanRequest request{columns, from_, to_};
  if (std::ranges::count(threads_, 0) > 0) {
    request.filters.push_back({{kThreadColumn}, [this](EventBlock& block) {
                                 block.KeepIf(
                                     [&](size_t row) { return HasThread(block.threads[row]); });
                               }});
  }
  if (!stacks_.empty()) {
    request.filters.push_back({{kStackColumn}, [this](EventBlock& block) {
                                 block.KeepIf(
                                     [&](size_t row) { return HasStack(block.stacks[row]); });
                               }});
  }
  return request;
}

bool LacksTimes(const Profile& profile) {
  return !std::ranges::all_of(profile.events, &EventSet::empty) &&
         std::ranges::none_of(profile.events, &EventSet::last_time);
}

std::vector<std::string> ExplainIdlePatterns(const Profile& profile, const Selection& selection) {
  std::vector<std::string> reasons;
  if (selection.to != kEndOfTime && LacksTimes(profile))
    reasons.emplace_back("the recording has no times, so --to has no effect");
  // If none of them matches, the empty selection is explained instead.
  const auto explain_idle = [&](std::string_view noun, const std::vector<std::string>& wanted,
                                const auto& tasks, auto id) {
    if (!ExplainTasks(noun, wanted, tasks, id).empty()) return;
    for (const std::string& one : wanted) {
      if (std::string reason = ExplainTasks(noun, {one}, tasks, id); !reason.empty())
        reasons.push_back(std::move(reason));
    }
  };
  explain_idle("process", selection.processes, profile.processes, &Process::pid);
  explain_idle("thread", selection.threads, profile.threads, &Thread::tid);
  for (const auto* patterns : {&selection.ignore, &selection.transforms.merge}) {
    for (const std::string& pattern : *patterns) {
      if (!HasFunction(profile, pattern))
        reasons.push_back(ExplainMissingFunction(profile, pattern));
    }
  }
  for (const std::string& pattern : selection.transforms.collapse_modules) {
    if (!MatchModules(profile, pattern).empty()) continue;
    std::vector<std::string> names;
    for (const Module& module : profile.modules) names.emplace_back(module.Name());
    reasons.push_back(fmt::format("no module matches '{}'{}", pattern, DidYouMean(pattern, names)));
  }
  return reasons;
}

std::string ExplainEmptySelection(const Profile& profile, const Selection& selection) {
  for (const std::string& reason :
       {ExplainTasks("process", selection.processes, profile.processes, &Process::pid),
        ExplainTasks("thread", selection.threads, profile.threads, &Thread::tid)}) {
    if (!reason.empty()) return reason;
  }
  std::vector<std::string> needed = selection.focus;
  if (!selection.transforms.start_at.empty()) needed.push_back(selection.transforms.start_at);
  for (const std::string& pattern : needed) {
    if (!HasFunction(profile, pattern)) return ExplainMissingFunction(profile, pattern);
  }
  if (selection.from > 0 && LacksTimes(profile))
    return "the recording has no times, so --from leaves nothing";
  if (selection.from > profile.Duration()) {
    return fmt::format("--from is past the end of the recording, which lasts {:.3f} s",
                       InUnits(profile.Duration(), kSecond));
  }
  const bool any = !std::ranges::all_of(profile.events, &EventSet::empty);
  return any || selection.from > 0 || selection.to != kEndOfTime ? "no events match the selection"
                                                                 : "the recording has no events";
}

}  // namespace cairn
