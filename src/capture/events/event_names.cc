#include "capture/events/event_names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include "base/error.h"
#include "base/near_matches.h"
#include "capture/events/counters.h"
#include "capture/events/named_events.h"
#include "capture/events/system_call_table.h"
#include "capture/events/uprobes.h"
#include "capture/sites/function_sites.h"
#include "capture/sites/probed_binary.h"
#include "capture/sites/usdt_sites.h"
#include "profile/spans.h"

namespace cairn {
namespace {

constexpr std::string_view kUprobePrefix = "uprobe:";
constexpr std::string_view kSpanPrefix = "span:";

// Empty unless the name is that of a probe in a binary.
std::string_view ProbePrefixOf(const std::string& name) {
  for (const std::string_view prefix :
       {kUprobePrefix, spans::kCallPrefix, spans::kUsdtPrefix, kSpanPrefix}) {
    if (absl::StartsWithIgnoreCase(name, std::string(prefix))) return prefix;
  }
  return "";
}

template <typename Entry>
const Entry* FindByName(std::span<const Entry> entries, const std::string& name) {
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
    return absl::EqualsIgnoreCase(std::string(entry.name), name);
  });
  return found != entries.end() ? &*found : nullptr;
}

bool IsOffered(const Recipe& recipe, Tracefs& tracefs) {
  if (const auto* traced = std::get_if<TracepointRecipe>(&recipe)) {
    return tracefs.Find(traced->tracepoint).has_value();
  }
  if (std::holds_alternative<DiskRecipe>(recipe))
    return tracefs.Find("block:block_bio_queue").has_value();
  return true;
}

// A system call's own tracepoint is served like all others of its kind: that is cheaper, and gives
// its result and path too.
Recipe RecipeOfTracepoint(const std::string& name, Tracefs& tracefs) {
  for (const bool at_exit : {false, true}) {
    const std::string_view prefix = at_exit ? "syscalls:sys_exit_" : "syscalls:sys_enter_";
    const SystemCall* call =
        name.starts_with(prefix) ? FindSystemCall(name.substr(prefix.size())) : nullptr;
    if (call == nullptr) continue;
    CallRecipe recipe{std::string(call->name), call->Extras(), nullptr, at_exit};
    for (const TracepointField& field : tracefs.Get(name).fields) {
      if (!field.name.starts_with("__")) recipe.arguments.push_back(field);
    }
    return recipe;
  }
  return TracepointRecipe{name};
}

class Parser {
 public:
  explicit Parser(Tracefs& tracefs) : tracefs_(tracefs) {}

  void AddArgument(const std::string& argument, bool with_stack) {
    with_stack_ = with_stack;
    const std::vector<std::string> names = SplitList(argument);
    const auto is_probe = [](const std::string& name) { return !ProbePrefixOf(name).empty(); };
    if (absl::StrContains(argument, '/') && std::ranges::none_of(names, is_probe)) {
      Add(argument, ParseRawCounter(argument));
    } else {
      AddList(names, false);
    }
  }

  std::vector<WantedEvent> Take() { return std::move(events_); }

 private:
  bool StartsEvent(const std::string& name) {
    if (!ProbePrefixOf(name).empty() || FindByName(NamedEvents(), name) != nullptr ||
        FindByName(EventGroups(), name) != nullptr) {
      return true;
    }
    return absl::StrContains(name, ':') &&
           std::ranges::any_of(tracefs_.Names(), [&](const std::string& known) {
             return fnmatch(name.c_str(), known.c_str(), FNM_CASEFOLD) == 0;
           });
  }

  // A probe's path, function or arguments may hold the joining characters too. So it goes on until
  // the name of another event comes.
  std::vector<std::string> SplitList(const std::string& list) {
    std::vector<std::string> names;
    for (const absl::string_view part : absl::StrSplit(list, absl::ByAnyChar("+,"))) {
      const std::string name(absl::StripAsciiWhitespace(part));
      const bool goes_on =
          !names.empty() && !ProbePrefixOf(names.back()).empty() &&
          (std::ranges::count(names.back(), '(') > std::ranges::count(names.back(), ')') ||
           !StartsEvent(name));
      if (goes_on) {
        names.back().append(part.data() - 1, part.size() + 1);
      } else {
        names.push_back(name);
      }
    }
    return names;
  }

  void AddProbe(const std::string& name) {
    const std::string prefix(ProbePrefixOf(name));
    const std::string rest = name.substr(prefix.size());
    if (prefix == kUprobePrefix) return Add(name, FindUprobe(rest));
    if (prefix == kSpanPrefix) {
      SiteRecipe recipe{.sites = FindSpanSites(ProbedBinary::Open(LocateBinary(rest)))};
      if (recipe.sites.empty()) Fail("{} does not use cairn/span.h", rest);
      return Add(name, std::move(recipe));
    }
    const ProbeSpec spec = ProbeSpec::Parse(rest);
    if (const auto [earlier, is_new] = probe_texts_.try_emplace(prefix + spec.Name(), rest);
        earlier->second != rest)
      throw UsageError(fmt::format("{} is given twice, with other arguments", earlier->first));
    Add(prefix + spec.Name(),
        prefix == spans::kCallPrefix ? FindCallSites(spec) : FindUsdtSites(spec));
  }

  void AddList(const std::vector<std::string>& names, bool in_group) {
    for (const std::string& name : names) {
      if (const NamedEvent* event = FindByName(NamedEvents(), name)) {
        if (!in_group || IsOffered(event->recipe, tracefs_))
          Add(std::string(event->name), event->recipe);
      } else if (const EventGroup* group = FindByName(EventGroups(), name)) {
        AddList(SplitList(std::string(group->members)), true);
      } else if (!ProbePrefixOf(name).empty()) {
        AddProbe(name);
      } else if (!absl::StrContains(name, ':') || !AddTracepoints(name)) {
        Refuse(name);
      }
    }
  }

  bool AddTracepoints(const std::string& pattern) {
    bool found = false;
    for (const std::string& name : tracefs_.Names()) {
      if (fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) != 0) continue;
      Add(name, RecipeOfTracepoint(name, tracefs_));
      found = true;
    }
    return found;
  }

  void Add(const std::string& name, Recipe recipe) {
    const auto known = std::ranges::find(events_, name, &WantedEvent::name);
    if (known != events_.end()) return;
    if (events_.size() == kMaxRecordedKinds) {
      throw UsageError(
          fmt::format("a recording takes at most {} kinds of event", kMaxRecordedKinds));
    }
    events_.push_back({name, std::move(recipe), with_stack_});
  }

  [[noreturn]] void Refuse(const std::string& name) {
    if (name.empty()) throw UsageError("an event's name is empty; `cairn events` lists them");
    if (IsHeapEvent(name)) throw UsageError(fmt::format("{} is recorded with --heap", name));
    if (name == spans::kMarkEvent || name == spans::kTagEvent)
      throw UsageError(fmt::format("the {}s of <cairn/span.h> are recorded with Span",
                                   absl::AsciiStrToLower(name)));
    if (IsOnlyOnWindows(name)) {
      throw UsageError(
          fmt::format("{} exists only on Windows; `cairn events` lists what Linux has", name));
    }
    std::vector<std::string> names;
    for (const NamedEvent& event : NamedEvents()) names.emplace_back(event.name);
    for (const EventGroup& group : EventGroups()) names.emplace_back(group.name);
    std::string advice = absl::StrContains(name, ':') ? "" : DidYouMean(name, names);
    try {
      if (advice.empty()) advice = DidYouMean(name, tracefs_.Names());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the typo matters more.
    }
    throw UsageError(fmt::format("there is no event '{}'{}", name,
                                 advice.empty() ? "; `cairn events` lists them" : advice));
  }

  Tracefs& tracefs_;
  bool with_stack_ = true;
  std::map<std::string, std::string> probe_texts_;  // By the names of their events.
  std::vector<WantedEvent> events_;
};

std::string DescribeTracepoint(const Tracepoint& tracepoint) {
  std::vector<std::string_view> names;
  for (const TracepointField& field : tracepoint.fields) {
    if (!field.name.starts_with("__")) names.emplace_back(field.name);
  }
  return names.empty() ? "Has no fields" : fmt::format("Has {}", fmt::join(names, ", "));
}

}  // namespace

std::vector<WantedEvent> ParseEvents(std::span<const std::string> with_stacks,
                                     std::span<const std::string> without_stacks,
                                     Tracefs& tracefs) {
  Parser parser(tracefs);
  for (const std::string& argument : with_stacks) parser.AddArgument(argument, true);
  for (const std::string& argument : without_stacks) parser.AddArgument(argument, false);
  return parser.Take();
}

std::vector<OfferedEvent> OfferedEvents(const std::function<void(const std::string&)>& warn) {
  Tracefs tracefs;
  std::vector<std::string> tracepoints;
  try {
    tracepoints = tracefs.Names();
  } catch (const Error& error) {
    warn(error.what());
  }
  std::vector<OfferedEvent> offered;
  for (const auto& [name, description, recipe] : NamedEvents()) {
    const auto* counter = std::get_if<CounterRecipe>(&recipe);
    if (counter != nullptr && !CountsCycles(*counter) && IsMissing(*counter)) continue;
    if (!tracepoints.empty() && !IsOffered(recipe, tracefs)) continue;
    const bool is_perfs = counter != nullptr && (absl::ascii_islower(name[0]) ||
                                                 name.find('-') != std::string_view::npos);
    offered.push_back(
        {std::string(name), is_perfs ? "counter" : "event", std::string(description)});
  }
  for (const auto& [name, members] : EventGroups()) {
    offered.push_back({std::string(name), "group", fmt::format("Stands for {}", members)});
  }
  if (HasUprobes()) {
    offered.push_back({"uprobe:BINARY:FUNCTION", "uprobe", "A function was called"});
    offered.push_back({"call:BINARY:FUNCTION", "uprobe", "The same, with its duration and result"});
    offered.push_back({"usdt:BINARY:PROVIDER:NAME", "uprobe", "A probe that a program declares"});
  }
  for (const std::string& name : tracepoints) {
    if (const std::optional<Tracepoint> tracepoint = tracefs.Find(name)) {
      offered.push_back({name, "tracepoint", DescribeTracepoint(*tracepoint)});
    }
  }
  return offered;
}

}  // namespace cairn
