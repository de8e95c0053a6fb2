#include "analysis/health/doctor.h"

#include <fmt/format.h>

#include <ranges>

#include "analysis/health/doctor_json.h"
#include "analysis/query/field_text.h"
#include "base/text.h"
#include "capture/system_check.h"
#include "cli/reading_command.h"

namespace cairn {
namespace {

Json ReportToJson(const View& view, const DoctorReport& report) {
  Json threads = Json::Array();
  for (const ThreadHealth& health : report.threads) threads.Push(ToJson(view.profile(), health));
  Json findings = Json::Array();
  for (const Diagnosis& found : report.findings) findings.Push(ToJson(found, view.weight()));
  Json document = Json::Document({});
  return SetTally(report, document).Set("threads", threads).Set("findings", findings);
}

std::string Share(uint64_t part, uint64_t whole) {
  const double percent = Percent(part, whole);
  if (part > 0 && percent < 0.1) return "<0.1%";
  return part < whole && percent > 99.9 ? ">99.9%" : fmt::format("{:.1f}%", percent);
}

class DoctorCommand : public ReadingCommand {
  void DeclareOwn(Arguments& arguments) override {
    arguments.Flag("--all", "List every thread and finding, and repairs in under 2% of the stacks",
                   all_);
    arguments.Flag("--system",
                   "Read no recording, but say what this machine allows, and how to get the rest",
                   system_);
  }

  int Run() override {
    if (!system_) return ReadingCommand::Run();
    Output out(output_);
    Json list = Json::Array();
    for (const auto& [key, title, obstacle] : CheckSystem()) {
      list.Push(
          Json::Object({{"ability", key}, {"works", obstacle.empty()}, {"obstacle", obstacle}}));
      if (!json_)
        out.Prose(obstacle.empty() ? "yes  " + title : fmt::format("no   {}: {}", title, obstacle));
    }
    if (json_) out.Print(Json::Document({{"abilities", list}}));
    out.Finish();
    return 0;
  }

  bool TakesTransforms() const override { return false; }

  void Present(const Profile& profile, Output& out) override {
    const std::vector<View> views = ChooseViews(profile);
    const DoctorReport report = Diagnose(views, {{symbol_folders_}, all_});
    if (json_) return out.Print(ReportToJson(views.front(), report));
    out.Prose(fmt::format("{}: {} whole, {} repaired, {} broken ({})",
                          Counted(report.stacks, "stack"), WithCommas(report.whole()),
                          WithCommas(report.repaired), WithCommas(report.broken),
                          Share(report.broken, report.stacks)));
    if (report.stacks == 0)
      return out.Prose("No selected event was recorded with its stack; perf needs -g for that.");
    if (report.repaired > 0) {
      out.Prose(fmt::format("With the repaired, {} are whole.",
                            WholeShare(report.stacks - report.broken, report.stacks)));
    }
    if (report.from_stacks_alone)
      out.Prose("Another tool made this profile; it is judged by its stacks.");
    out.Line();
    PrintThreads(profile, report, out);
    const auto listed = report.findings | std::views::take(Limit());
    for (const Diagnosis& found : listed) PrintFinding(found, report, out);
    const size_t hidden = report.findings.size() - listed.size() + report.minor_findings;
    if (report.findings.empty()) out.Write("\nNo findings.\n");
    if (hidden > 0) {
      out.Line();
      out.Prose(fmt::format("Left out: {}; --all lists them.", Counted(hidden, "smaller finding")));
    }
  }

  // Unless events or a weight are chosen, all stacks count, as they do in `info` and `record`.
  std::vector<View> ChooseViews(const Profile& profile) {
    const View chosen = Select(profile);
    if (!selection_.event.empty() || !selection_.weight.empty()) return {chosen};
    std::vector<View> views = {chosen};
    for (const EventSet& events : profile.events) {
      if (&events != &chosen.events()) views.push_back(chosen.Counting(events));
    }
    return views;
  }

  int64_t Limit() const {
    constexpr int64_t kListed = 10;
    return all_ ? INT64_MAX : kListed;
  }

  void PrintThreads(const Profile& profile, const DoctorReport& report, Output& out) const {
    std::vector<std::vector<std::string>> lines = {
        {"Stacks", "Whole", "Repaired", "Broken", "Thread"}};
    for (const ThreadHealth& health : report.threads | std::views::take(Limit())) {
      lines.push_back({WithCommas(health.stacks), Share(health.whole(), health.stacks),
                       Share(health.repaired, health.stacks), Share(health.broken, health.stacks),
                       fmt::format("{} in {}", ThreadText(profile, health.thread),
                                   ProcessText(profile, profile.threads[health.thread].process))});
    }
    out.Columns(lines);
    if (const size_t hidden = report.threads.size() + 1 - lines.size(); hidden > 0) {
      out.Prose(
          fmt::format("and {} with no more broken stacks than these", Counted(hidden, "thread")));
    }
  }

  static void PrintFinding(const Diagnosis& found, const DoctorReport& report, Output& out) {
    out.Line();
    out.Heading(fmt::format("{}{}: {} {} ({})", found.function,
                            found.module.empty() ? "" : " in " + found.module,
                            Counted(found.stacks, "stack"), found.repaired ? "repaired" : "broken",
                            Share(found.stacks, report.stacks)));
    const auto print = [&](std::string_view label, const std::vector<std::string>& texts) {
      for (const std::string& text : texts) {
        if (!text.empty()) out.Prose(fmt::format("  {:<9} {}", std::exchange(label, ""), text));
      }
    };
    print("Why", {found.detail});
    print("Evidence", found.evidence);
    print("Source", {found.source});
    print("Fix", {found.fix.empty() ? "none is known" : found.fix});
    print("", found.directives);
  }

  bool all_ = false;
  bool system_ = false;
};

const Registered<DoctorCommand> kDoctorEntry("doctor", "Which stacks broke, why, and the fix");

}  // namespace
}  // namespace cairn
