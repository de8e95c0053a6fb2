#include "cli/reading_command.h"

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "formats/open.h"

namespace cairn {

void ReadingCommand::Declare(Arguments& arguments) {
  arguments.Text({"FILE", "", "The recording, or - for standard input"}, path_);
  DeclareOwn(arguments);
  arguments.Flag("--json", "Print JSON", json_);
  arguments.Text({"-o,--output", "OUT", "Write here instead of to standard output"}, output_);
  arguments.List({"--symbols", "DIR", "Also look here for binaries and debug files"},
                 symbol_folders_);
  arguments.Group("Selection");
  arguments.Text({"--event", "NAME", "One kind of event; by default, CPU samples"},
                 selection_.event);
  arguments.Text({"--weight", "W", "count, cpu, wait, ready, bytes, outstanding or period"},
                 selection_.weight);
  arguments.List({"--process", "P", "By ID, or by a part of the name"}, selection_.processes);
  arguments.List({"--thread", "T", "By ID, or by a part of the name"}, selection_.threads);
  arguments.Seconds({"--from", "S", "Seconds from the start of the recording"}, from_);
  arguments.Seconds({"--to", "S", "Up to, but not including, this time"}, to_);
  arguments.List({"--focus", "F", "Only stacks with this function: its name, or /regex/"},
                 selection_.focus);
  arguments.List({"--ignore", "F", "Only stacks without this function"}, selection_.ignore);
}

int ReadingCommand::Run() {
  selection_.from = from_.value_or(0);
  selection_.to = to_.value_or(kEndOfTime);
  if (selection_.to < selection_.from) throw UsageError("--to is before --from");
  std::error_code ignored;
  for (const std::string& folder : symbol_folders_) {
    if (!std::filesystem::is_directory(folder, ignored))
      Fail("--symbols {} is not a folder", folder);
  }
  if (std::filesystem::equivalent(path_, output_, ignored)) {
    Fail("-o would overwrite the recording {}; choose another path", path_);
  }
  const Profile profile = OpenProfile(path_, {symbol_folders_});
  for (const std::string& warning : profile.warnings) Warn(warning);
  Output out(output_);
  Present(profile, out);
  out.Finish();
  return 0;
}

View ReadingCommand::Select(const Profile& profile) const {
  View view(profile, selection_);
  if (view.empty()) Warn(ExplainEmptySelection(profile, selection_));
  return view;
}

std::string ReadingCommand::Describe(const View& view, uint64_t total) {
  const Weight& weight = view.weight();
  const std::string amount = WithCommas(weight.Shown(total));
  if (weight.unit() == "samples") return Counted(total, "sample");
  if (weight.name() == kCountField) return Counted(total, view.table().kind.name + " event");
  return fmt::format("{}: {} {} ({})", view.table().kind.name, amount, weight.unit(),
                     weight.name());
}

}  // namespace cairn
