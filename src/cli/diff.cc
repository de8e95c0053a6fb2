#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <filesystem>

#include "analysis/stacks/difference.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/diff_text.h"
#include "cli/flame_graph_svg.h"
#include "cli/reading_command.h"
#include "formats/recording_folder.h"

namespace cairn {
namespace {

void WarnOfOtherLengths(const View& before, const View& after) {
  const auto seconds_of = [](const View& view) {
    const Nanoseconds end = std::min(view.filter().to(), view.profile().Duration());
    return InUnits(end - std::min(end, view.filter().from()), kSecond);
  };
  constexpr double kLeastRatio = 0.98;
  const auto [shorter, longer] = std::minmax({seconds_of(before), seconds_of(after)});
  // Memory that is held does not add up over time.
  if (shorter >= kLeastRatio * longer || IsOfHeldMemory(after.weight().name())) return;
  Warn(fmt::format("OLD covers {:.1f} s and NEW {:.1f} s; --normalize compares their shares",
                   seconds_of(before), seconds_of(after)));
}

class Diff : public ReadingCommand {
  void DeclareFile(Arguments& arguments, std::string& path) override {
    path.clear();
    arguments.Text({"OLD", "", "The earlier recording, or a folder of several runs"}, path);
    arguments.Text({"NEW", "", "The same for the later; by default OLD again, for another range"},
                   new_path_);
  }

  void DeclareOwn(Arguments& arguments) override {
    arguments.List({"--old", "FILE", "One more run of the earlier kind; it may repeat"}, more_old_);
    arguments.List({"--new", "FILE", "One more of the later"}, more_new_);
    arguments.Time(
        {"--new-from", "TIME", "Give NEW a range of its own; --from and --to are then OLD's"},
        new_from_);
    arguments.Time({"--new-to", "TIME", "The end of that range"}, new_to_);
    arguments.Flag("--normalize", "Scale OLD to the total of NEW, to compare shares", normalize_);
    arguments.Text({"--fail-above", "PERCENT",
                    "Exit with 1 if a function has grown beyond noise, by more than this share of "
                    "OLD's total"},
                   gate_);
    arguments.Choice(
        {"--format", "", "Text, or a flame graph of the changes, as -o FILE.svg gives"},
        {"text", "svg"}, format_);
    arguments.Number({"--limit", "N", "List this many of each; by default 15, or all in JSON"}, 1,
                     UINT32_MAX, limit_);
  }

  void CheckUsage() const override {
    if ((path().empty() && more_old_.empty()) ||
        (new_path_.empty() && more_new_.empty() && !has_new_range()))
      throw UsageError(
          "diff needs two recordings, OLD and NEW, or --old and --new, or one and --new-from");
    if (json_ && format_ == "svg") throw UsageError("give --json or --format svg, not both");
    if (gate_) GatePercent();
  }

  std::string_view WrittenFormat() const override {
    const bool is_svg =
        format_.empty() ? absl::EndsWithIgnoreCase(output_, ".svg") : format_ == "svg";
    return is_svg && !json_ ? "svg" : ReadingCommand::WrittenFormat();
  }
  int FailureStatus() const override { return gate_ ? kExitGateFailed : kExitFailed; }
  std::string FirstPath() const override { return RunsIn(path(), more_old_).front(); }
  bool has_new_range() const { return new_from_ || new_to_; }

  double GatePercent() const {
    const std::string text = gate_.value_or("");
    double percent = 0;
    if (!absl::SimpleAtod(absl::StripSuffix(text, "%"), &percent) || !std::isfinite(percent) ||
        percent < 0)
      throw UsageError(
          fmt::format("--fail-above takes a percentage, such as 5, and not '{}'", text));
    return percent;
  }

  TimeRange NewRange() const {
    if (!has_new_range()) return AskedRange();
    return {new_from_.value_or(Moment()), new_to_.value_or(Moment{kEndOfTime})};
  }

  // A range of a folder is one of its common timeline, so the folder is then one recording.
  std::vector<std::string> RunsIn(const std::string& first,
                                  const std::vector<std::string>& more) const {
    const bool has_range =
        has_new_range() || AskedRange().from.value != 0 || AskedRange().to.value != kEndOfTime;
    std::vector<std::string> paths;
    if (std::error_code ignored; !has_range && std::filesystem::is_directory(first, ignored) &&
                                 ListStoreHours(first).empty()) {
      const auto [recordings, others] = ListFolder(first);
      paths = recordings.empty() ? others : recordings;
    }
    if (paths.empty() && !first.empty()) paths = {first};
    paths.insert(paths.end(), more.begin(), more.end());
    return paths;
  }

  // `first` is of the first path. The others must be like `model`.
  Runs Gather(const View& first, const std::vector<std::string>& paths, TimeRange range,
              const View& model) {
    const auto check = [&](const View& view, const std::string& path) {
      if (&view != &model) CheckAlike(model, view);
      if (gate_ && view.empty()) Fail("{} has no events to compare", path);
    };
    check(first, paths.front());
    if (paths.size() == 1) return Runs(first);
    RunJoiner joiner;
    joiner.Add(first);
    for (const std::string& path : std::span(paths).subspan(1)) {
      const Profile profile = Open(path, range);
      const View view = Select(profile);
      check(view, path);
      joiner.Add(view);
    }
    return std::move(joiner).Finish();
  }

  // A gate must not pass or fail on what cannot be compared.
  void CheckAlike(const View& model, const View& other) {
    if (model.weight().name() != other.weight().name()) {
      Fail("OLD is weighed by {} and NEW by {}; --weight chooses one for both",
           model.weight().name(), other.weight().name());
    }
    std::string doubt;
    if (model.kind().name != other.kind().name) {
      doubt = fmt::format("comparing {} events with {} events; --event chooses one kind",
                          model.kind().name, other.kind().name);
    } else if (!normalize_ && other.weight().name() == kCountField &&
               HaveOtherRates(model, other)) {
      doubt = "the recordings were sampled at different rates; compare them with --weight cpu";
    }
    if (!doubt.empty() && gate_) throw Error(doubt);
    if (!doubt.empty() && !std::exchange(has_doubted_, true)) Warn(doubt);
  }

  void Present(const Profile& old_profile, Output& out) override {
    const std::vector<std::string> old_paths = RunsIn(path(), more_old_);
    std::vector<std::string> new_paths = RunsIn(new_path_, more_new_);
    if (new_paths.empty()) new_paths = old_paths;
    const View old_view = Select(old_profile);
    const Runs before = Gather(old_view, old_paths, AskedRange(), old_view);
    const Profile new_profile = Open(new_paths.front(), NewRange());
    const View new_view = Select(new_profile);
    const Runs after = Gather(new_view, new_paths, NewRange(), old_view);
    if (has_new_range() && !normalize_) WarnOfOtherLengths(old_view, new_view);

    const Difference difference(before, after, normalize_);
    if (!difference.rebuilt_modules().empty()) {
      Warn(
          fmt::format("functions without names cannot be matched between two builds of {}; compare "
                      "their callers, or give debug files with --symbols",
                      fmt::join(difference.rebuilt_modules(), ", ")));
    }
    Print(difference, new_view, old_paths.size(), new_paths.size(), out);
    if (gate_) Judge(difference, new_view.weight());
  }

  void Print(const Difference& difference, const View& view, size_t old_runs, size_t new_runs,
             Output& out) const {
    constexpr size_t kDefaultLimit = 15;
    const size_t limit = limit_ != 0 ? limit_ : (json_ ? UINT32_MAX : kDefaultLimit);
    if (json_) {
      const Json runs = Json::Object({{"old", old_runs}, {"new", new_runs}});
      return PrintDifferenceAsJson(difference, view.weight(), limit,
                                   Json::Document({{"event", view.kind().name}, {"runs", runs}}),
                                   out);
    }
    if (WrittenFormat() == "svg") return out.Write(FlameGraphSvg(difference, view.weight()));
    PrintDifference(difference, view.weight(), limit, out);
    out.Line();
    if (old_runs + new_runs == 2)
      return out.Prose(
          "Noise is that of sampling alone. Give a folder of runs for each side, so that their "
          "variation counts too.");
    out.Prose(fmt::format("Sums of {} and {}{}. Noise is that of sampling and between runs.",
                          Counted(old_runs, "old run"), Counted(new_runs, "new run"),
                          old_runs != new_runs ? "; the old are scaled to as many" : ""));
  }

  void Judge(const Difference& difference, const Weight& weight) {
    const double most = GatePercent() / 100 * static_cast<double>(difference.total().before);
    const auto fails = [&](const std::string& name, const Change& change, std::string_view how) {
      if (!change.IsBeyondNoise() || change.after < change.before ||
          static_cast<double>(change.size()) <= most)
        return false;
      Complain(fmt::format("{} has grown by {} {}{}, which is {:.1f}% of OLD", name,
                           ChangeText(change, weight), weight.text_unit(), how,
                           Percent(change.size(), difference.total().before)));
      return true;
    };
    const auto has_grown = [&](const Difference::FunctionChange& function) {
      return fails(function.name, function.self, "") ||
             fails(function.name, function.total, " with its callees");
    };
    if (std::ranges::any_of(difference.functions(), has_grown) ||
        fails("the whole", difference.total(), ""))
      status_ = kExitRegression;
  }

  static constexpr int kExitRegression = 1;
  static constexpr int kExitGateFailed = 3;

  std::string new_path_;
  std::vector<std::string> more_old_;
  std::vector<std::string> more_new_;
  std::optional<Moment> new_from_;
  std::optional<Moment> new_to_;
  bool normalize_ = false;
  bool has_doubted_ = false;
  std::optional<std::string> gate_;
  std::string format_;
  uint64_t limit_ = 0;
};

const Registered<Diff> kDiffEntry("diff", "What grew and shrank between two recordings");

}  // namespace
}  // namespace cairn
