#include "cli/reading_command.h"

#include <filesystem>

#include "analysis/latency/timed_calls.h"
#include "analysis/query/function_pattern.h"
#include "analysis/stacks/source_files.h"
#include "analysis/transform/transform.h"
#include "analysis/transform/wall_time.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/progress_line.h"
#include "formats/open.h"
#include "formats/recording_folder.h"
#include "profile/default_weight.h"
#include "profile/facts.h"
#include "profile/heap.h"
#include "profile/waits.h"

namespace cairn {
namespace {

// Empty unless the weight belongs to one kind of event, and the profile has that.
std::string EventsWithWeight(const Profile& profile, const std::string& weight) {
  const EventSet* events = nullptr;
  if (weight == "duration" && !TimedKindsOf(profile).empty())
    events = TimedKindsOf(profile).front();
  if (IsOfHeldMemory(weight)) events = profile.FindEvents(kHeapEvent);
  if (weight == waits::kWaitField || weight == waits::kReadyField)
    events = profile.FindEvents(waits::kEvent);
  return events != nullptr ? events->kind.name : "";
}

}  // namespace

void ReadingCommand::DeclareFile(Arguments& arguments, std::string& path) {
  arguments.Text({"FILE", "", "The recording, a folder of them, or - for standard input"}, path);
  arguments.Text({"-i,--input", "FILE", "The same, as perf takes it"}, path);
}

void ReadingCommand::Declare(Arguments& arguments) {
  DeclareFile(arguments, path_);
  DeclareOwn(arguments);
  arguments.Flag("--json", "Print JSON", json_);
  arguments.Text({"-o,--output", "OUT", "Write here instead of to standard output"}, output_);
  arguments.List({"--symbols", "DIR", "Also look here for binaries and debug files"},
                 symbol_folders_);
  arguments.Group("Selection");
  arguments.Text({"--event", "NAME", "One kind of event; by default, CPU samples"},
                 selection_.event);
  arguments.Text(
      {"--weight", "W",
       "count, cpu, wall, wait, ready, duration, bytes, outstanding, peak, growth or period"},
      selection_.weight);
  arguments.List({"--process", "P", "By ID, or by a part of the name"}, selection_.processes);
  arguments.List({"--thread", "T", "By ID, or by a part of the name"}, selection_.threads);
  arguments.Time({"--from", "TIME", "Seconds from the start, a time of day, or a date and time"},
                 from_);
  arguments.Time({"--to", "TIME", "Up to, but not including, this time"}, to_);
  arguments.List({"--where", "CONDITION", "By a field or a tag, such as 'duration > 10ms'"},
                 where_);
  arguments.List({"--focus", "F", "Only stacks with this function: its name, or /regex/"},
                 selection_.focus);
  arguments.List({"--ignore", "F", "Only stacks without this function"}, selection_.ignore);
  arguments.Group("Transforms");
  Transforms& transforms = selection_.transforms;
  arguments.Choice(
      {"--frames", "",
       "A runtime's frames with the native ones, alone, or not at all; by default mixed"},
      FrameChoiceNames(), frames_);
  arguments.Flag("--rejoin", "Graft broken stacks under their one possible caller",
                 transforms.rejoin);
  arguments.Text({"--start-at", "F", "Only stacks with this function, from it down"},
                 transforms.start_at);
  arguments.List({"--merge", "F", "Merge this function into its callers"}, transforms.merge);
  arguments.List({"--collapse-module", "M", "Make each run of this module's frames one frame"},
                 transforms.collapse_modules);
  arguments.Flag("--collapse-recursion", "Keep each function once in a stack",
                 transforms.collapse_recursion);
}

int ReadingCommand::Run() {
  CheckUsage();
  std::ranges::transform(where_, std::back_inserter(conditions_), Condition::Parse);
  std::error_code ignored;
  for (const std::string& folder : symbol_folders_) {
    if (!std::filesystem::is_directory(folder, ignored))
      Fail("--symbols {} is not a folder", folder);
  }
  if (!TakesTransforms() && (!selection_.transforms.empty() || !frames_.empty())) {
    Warn("this command looks at the stacks as they were recorded, without transforms");
    selection_.transforms = {};
    frames_.clear();
  }
  selection_.allows_negative = TakesNegativeWeights();
  asked_ = selection_;
  const ProgressLine progress;
  const Profile profile = Open(FirstPath(), FirstRange());
  WarnIfNameMisleads(output_, WrittenFormat());
  Output out(output_);
  Present(profile, out);
  out.Finish();
  return status_;
}

Profile ReadingCommand::Open(const std::string& path, TimeRange range) {
  // Times of day may lie on either side of midnight, and local ones of the end of summer time.
  const auto check_order = [&] {
    const auto [from, form] = range.from;
    const Nanoseconds leeway = form == Moment::Form::kSinceLocal1970 ? 3600 * kSecond : 0;
    if (form == range.to.form && form != Moment::Form::kSinceMidnight &&
        range.to.value < from - std::min(from, leeway)) {
      throw UsageError("--to is before --from");
    }
  };
  check_order();
  if (std::error_code ignored; std::filesystem::equivalent(path, output_, ignored)) {
    Fail("-o would overwrite the recording {}; choose another path", path);
  }
  if (!output_.empty() && (IsRecordingInFolder(output_, path) || IsSegmentOfStore(output_, path))) {
    Fail("-o would overwrite the recording {}; choose another path", output_);
  }
  Profile profile = OpenProfile(path, {symbol_folders_}, range, OriginOfStore());
  check_order();
  asked_.from = range.from.value;
  asked_.to = range.to.value;
  NameSourceFilesApart(profile);
  if (const std::string_view bytes = facts::Text(profile, kHeapSampleFact); !bytes.empty()) {
    profile.warnings.push_back(
        fmt::format("heap figures are estimates, from one allocation for about every {} bytes; "
                    "what is less than a few times that may be missing or far off",
                    Printable(std::string(bytes))));
  }
  for (const std::string& warning : profile.warnings) Warn(warning);
  for (const std::string& reason : ExplainIdlePatterns(profile, asked_)) Warn(reason);
  const std::string frames = frames_.empty() ? UsualFrames() : frames_;
  asked_.transforms.frames = frames.empty() ? FrameChoice::kAll : ChooseFrames(profile, frames);
  selection_ = asked_;
  why_empty_.clear();
  if (!asked_.transforms.empty() && !DefersTransforms()) ApplyTransforms(profile);
  if (selection_.event.empty()) selection_.event = UsualEvents(profile);
  if (selection_.event.empty()) selection_.event = EventsWithWeight(profile, selection_.weight);
  const bool needs_wall = selection_.weight == kWallField && MakesWallEvents() &&
                          NeedsWallEvents(profile, asked_.event);
  if (needs_wall || !conditions_.empty()) NoteUnchanged(profile);
  if (needs_wall) {
    AddWallEvents(profile);
    selection_.event = kWallEvent;
  }
  if (!conditions_.empty()) ApplyConditions(profile);
  return profile;
}

void ReadingCommand::ApplyTransforms(Profile& profile) {
  why_empty_ = ExplainEmptySelection(profile, asked_);
  Selection shaping = asked_;
  if (SelectsOnlyChosenEvents()) shaping.focus = shaping.ignore = {};
  const size_t earlier = profile.warnings.size();
  selection_ = Transform(profile, shaping);
  for (const std::string& warning : std::span(profile.warnings).subspan(earlier)) Warn(warning);
  if (!SelectsOnlyChosenEvents()) return;
  if (!asked_.transforms.start_at.empty())
    throw UsageError("--start-at would drop what explains a call; select with --focus");
  selection_.focus = asked_.focus;
  selection_.ignore = asked_.ignore;
}

// Without --event, some commands take every kind. So the name is set only if the usual kind lacks a
// field.
void ReadingCommand::ApplyConditions(Profile& profile) {
  const EventSet& usual = ChooseEvents(profile, selection_.event);
  const bool is_chosen =
      !asked_.event.empty() || selection_.event == kWallEvent || selection_.event == waits::kEvent;
  const EventSet& chosen = EventsWithFields(profile, conditions_, usual, is_chosen);
  if (&chosen != &usual) selection_.event = chosen.kind.name;
  KeepEventsThatMeet(profile, conditions_, chosen, SelectsOnlyChosenEvents());
}

void ReadingCommand::RequireFunction(const Profile& profile, const std::string& pattern) {
  if (pattern.empty()) throw UsageError("--function is needed; `cairn top` lists the functions");
  if (!HasFunction(profile, pattern)) throw Error(ExplainMissingFunction(profile, pattern));
}

View ReadingCommand::Select(const Profile& profile) const {
  View view(profile, selection_);
  if (view.empty()) ExplainEmpty(profile);
  return view;
}

void ReadingCommand::ExplainEmpty(const Profile& profile) const {
  Warn(why_empty_.empty() ? ExplainEmptySelection(profile, selection_) : why_empty_);
}

std::string ReadingCommand::DescribeSelection() const {
  const Transforms& transforms = asked_.transforms;
  std::string text;
  const auto add = [&](std::string_view flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      if (!value.empty()) text += fmt::format(" {} {}", flag, AsShellWord(value));
    }
  };
  add("--process", asked_.processes);
  add("--thread", asked_.threads);
  if (asked_.from != 0) text += fmt::format(" --from {}", InUnits(asked_.from, kSecond));
  if (asked_.to != kEndOfTime) text += fmt::format(" --to {}", InUnits(asked_.to, kSecond));
  add("--where", where_);
  add("--focus", asked_.focus);
  add("--ignore", asked_.ignore);
  add("--frames", {frames_});
  add("--start-at", {transforms.start_at});
  add("--merge", transforms.merge);
  add("--collapse-module", transforms.collapse_modules);
  if (transforms.rejoin) text += " --rejoin";
  if (transforms.collapse_recursion) text += " --collapse-recursion";
  return text.empty() ? text : text.substr(1);
}

std::string ReadingCommand::Describe(const View& view, uint64_t total) {
  const Weight& weight = view.weight();
  if (weight.unit() == "samples") return Counted(total, "sample");
  if (weight.name() == kCountField) return Counted(total, view.kind().name + " event");
  return fmt::format("{}: {} ({})", view.kind().name, weight.Labelled(total), weight.name());
}

}  // namespace cairn
