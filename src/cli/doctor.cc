#include "analysis/doctor.h"

#include <fmt/format.h>

#include <ranges>

#include "analysis/field_text.h"
#include "base/text.h"
#include "cli/reading_command.h"

namespace cairn {
namespace {

Json& WithTally(Json&& object, const StackTally& tally) {
  return object.Set("stacks", tally.stacks)
      .Set("whole", tally.whole())
      .Set("repaired", tally.repaired)
      .Set("broken", tally.broken);
}

Json ListOf(const std::vector<std::string>& texts) {
  Json list = Json::Array();
  for (const std::string& text : texts) list.Push(text);
  return list;
}

Json ToJson(const View& view, const DoctorReport& report) {
  const Profile& profile = view.profile();
  Json threads = Json::Array();
  for (const ThreadHealth& health : report.threads) {
    const Thread& thread = profile.threads[health.thread];
    threads.Push(WithTally(Json::Object({{"pid", profile.processes[thread.process].pid},
                                         {"tid", thread.tid},
                                         {"name", thread.name}}),
                           health));
  }
  Json findings = Json::Array();
  for (const Diagnosis& found : report.findings) {
    findings.Push(Json::Object({{"function", found.function},
                                {"module", found.module},
                                {"stacks", found.stacks},
                                {"weight", view.weight().Shown(found.weight)},
                                {"cause", found.cause},
                                {"probable", found.probable},
                                {"detail", found.detail},
                                {"evidence", ListOf(found.evidence)},
                                {"source", found.source.empty() ? Json() : Json(found.source)},
                                {"repaired", found.repaired},
                                {"fix", found.fix},
                                {"directives", ListOf(found.directives)}}));
  }
  return WithTally(Json::Document({}), report).Set("threads", threads).Set("findings", findings);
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
  }

  bool TakesTransforms() const override { return false; }

  void Present(const Profile& profile, Output& out) override {
    const View view = Select(profile);
    const DoctorReport report = Diagnose(view, {{symbol_folders_}, all_});
    if (json_) return out.Print(ToJson(view, report));
    out.Prose(fmt::format("{}: {} whole, {} repaired, {} broken ({})",
                          Counted(report.stacks, "stack"), WithCommas(report.whole()),
                          WithCommas(report.repaired), WithCommas(report.broken),
                          Share(report.broken, report.stacks)));
    if (report.stacks == 0) return;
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
    print("Fix", {found.fix});
    print("", found.directives);
  }

  bool all_ = false;
};

const Registered<DoctorCommand> kDoctorEntry("doctor", "Which stacks broke, why, and the fix");

}  // namespace
}  // namespace cairn
