#include <ranges>

#include "analysis/health/doctor_json.h"
#include "analysis/overview.h"
#include "analysis/query/field_text.h"
#include "base/text.h"
#include "server/answers.h"

namespace cairn::answers {
namespace {

constexpr size_t kMaxListed = 200;

// Stacks are judged as they were recorded.
Selection Untransformed(const Workspace& workspace, const Query& query) {
  Selection selection = SelectionOf(query, workspace.recorded());
  selection.transforms = {};
  return selection;
}

std::string DescribeTasks(const Profile& profile, const Query& query) {
  const std::vector<uint64_t> processes = query.Numbers("processes");
  const std::vector<uint64_t> threads = query.Numbers("threads");
  if (processes.size() + threads.size() != 1) return "";
  if (!threads.empty()) {
    return threads[0] < profile.threads.size() ? ThreadText(profile, threads[0]) : "";
  }
  return processes[0] < profile.processes.size() ? ProcessText(profile, processes[0]) : "";
}

}  // namespace

Json Summary(Workspace& workspace, const Query& query) {
  const View view(workspace.recorded(), Untransformed(workspace, query));
  const WholeShares::Share share = workspace.whole_shares().Of(view);
  return Json::Object({{"stacks", share.stacks},
                       {"broken", share.broken},
                       {"whole", WholeShare(share.stacks - share.broken, share.stacks)},
                       {"task", DescribeTasks(workspace.recorded(), query)}});
}

Json Doctor(Workspace& workspace, const Query& query, const SearchPaths& paths) {
  const Profile& profile = workspace.recorded();
  const View view(profile, Untransformed(workspace, query));
  if (view.empty()) return Empty(workspace.ExplainEmpty(query));
  const DoctorReport report = Diagnose(view, {paths, query.Flag("all")});
  const auto thread_of = [&](const ThreadHealth& health) -> Json {
    return ToJson(profile, health)
        .Set("id", health.thread)
        .Set("name", ThreadText(profile, health.thread));
  };
  const auto finding_of = [&](const Diagnosis& found) -> Json {
    return ToJson(found, view.weight()).Set("name", found.function).Set("source", found.source);
  };
  const Workspace::Shaped shaped = workspace.Select(query);
  const auto findings = report.findings | std::views::take(kMaxListed);
  Json answer = Json::Object();
  return SetTally(report, answer)
      .Set("grafted", CountGrafted(View(shaped.shape->profile(), shaped.selection)))
      .Set("fromStacksAlone", report.from_stacks_alone)
      .Set("threads", ListOf(report.threads | std::views::take(kMaxListed), thread_of))
      .Set("findings", ListOf(findings, finding_of))
      .Set("minor", report.minor_findings + report.findings.size() - findings.size());
}

Json Nameless(Workspace& workspace, const Query& query) {
  const Profile& profile = workspace.recorded();
  const Overview overview = Summarize(profile, Untransformed(workspace, query));
  const auto module_of = [&](const NamelessModule& nameless) {
    const Module& module = profile.modules[nameless.module];
    return Json::Object({{"name", module.identity.FileName()},
                         {"path", module.identity.path},
                         {"stacks", nameless.stacks},
                         {"advice", module.naming_advice}});
  };
  return Json::Object(
      {{"modules", ListOf(overview.nameless | std::views::take(kMaxListed), module_of)}});
}

}  // namespace cairn::answers
