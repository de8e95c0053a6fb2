#include <fmt/core.h>

#include <ranges>

#include "analysis/health/advice.h"
#include "analysis/health/frame_pointer_gap.h"
#include "analysis/overview.h"
#include "analysis/query/cells.h"
#include "analysis/query/field_text.h"
#include "base/text.h"
#include "cli/reading_command.h"
#include "profile/facts.h"
#include "profile/losses.h"

namespace cairn {
namespace {

constexpr size_t kListedProcesses = 12;
constexpr size_t kListedThreads = 8;
constexpr size_t kListedModules = 5;

double Milliseconds(Nanoseconds time) { return InUnits(time, kMillisecond); }

// Absent unless the samples can be held against what the kernel charged to the command.
std::optional<Nanoseconds> SampledCpu(const Profile& profile) {
  const EventSet* samples = profile.FindEvents(kProfileEvent);
  if (!profile.facts.contains(facts::kCommandCpu) || samples == nullptr ||
      !CpuFieldOf(samples->kind)) {
    return std::nullopt;
  }
  return TotalWeight(
      View(profile, {.event = samples->kind.name, .weight = std::string(kCpuField)}));
}

// Their functions have names, but some of their debug info could not be read.
std::vector<const Module*> PartlyNamed(const Profile& profile) {
  std::vector<bool> named(profile.modules.size(), true);
  for (FrameId id = 0; id < profile.frames.size(); ++id) {
    const std::span<const Line> lines = profile.LinesOf(id);
    if (lines.empty() || profile.functions[lines[0].function].name == 0) {
      named[profile.frames[id].module] = false;
    }
  }
  std::vector<const Module*> modules;
  for (ModuleId id = 0; id < profile.modules.size(); ++id) {
    if (named[id] && !profile.modules[id].naming_advice.empty())
      modules.push_back(&profile.modules[id]);
  }
  return modules;
}

Json TextOrNull(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json ProcessesToJson(const Profile& profile, const Overview& overview) {
  Json processes = Json::Array();
  for (const ProcessTotal& process : overview.processes) {
    Json threads = Json::Array();
    for (const auto& [tid, name, cpu] : process.threads) {
      threads.Push(Json::Object({{"tid", tid}, {"name", name}, {"cpu_ms", Milliseconds(cpu)}}));
    }
    const Process& known = profile.processes[process.id];
    Json words = Json::Array();
    for (const std::string& word : known.command_line) words.Push(word);
    processes.Push(Json::Object({{"pid", known.pid},
                                 {"name", known.name},
                                 {"parent", known.parent ? Json(*known.parent) : Json()},
                                 {"command_line", words},
                                 {"cgroup", TextOrNull(known.cgroup)},
                                 {"container", TextOrNull(known.container)},
                                 {"cpu_ms", Milliseconds(process.cpu)},
                                 {"threads", threads}}));
  }
  return processes;
}

Json StacksToJson(const Profile& profile, const StackHealth& health) {
  Json causes = Json::Object();
  for (const auto& [end, count] : health.broken_by_cause) causes.Set(TextOf(end).token, count);
  Json stacks =
      Json::Object({{"count", health.stacks}, {"broken", health.broken}, {"causes", causes}});
  for (const std::string_view key : {facts::kFinishedInKernel, facts::kHandedOver}) {
    if (const auto number = facts::Number(profile, key)) stacks.Set(key, *number);
  }
  return stacks;
}

Json ToJson(const Profile& profile, const Overview& overview) {
  Json events = Json::Array();
  for (const auto& [name, count, lost] : overview.events) {
    events.Push(Json::Object({{"name", name}, {"count", count}, {"lost", lost}}));
  }
  Json nameless = Json::Array();
  for (const auto& [id, stacks] : overview.nameless) {
    const Module& module = profile.modules[id];
    nameless.Push(Json::Object(
        {{"module", module.identity.path}, {"stacks", stacks}, {"fix", module.naming_advice}}));
  }
  Json unread = Json::Array();
  for (const Module* module : PartlyNamed(profile)) {
    unread.Push(Json::Object({{"module", module->identity.path}, {"fix", module->naming_advice}}));
  }
  Json warnings = Json::Array();
  for (const std::string& warning : profile.warnings) warnings.Push(warning);
  Json document = Json::Document({{"duration_s", InUnits(profile.Duration(), kSecond)},
                                  {"started", TextOrNull(facts::StartedText(profile))},
                                  {"host", TextOrNull(facts::Text(profile, facts::kHost))},
                                  {"kernel", TextOrNull(facts::Text(profile, facts::kKernel))},
                                  {"events", events},
                                  {"processes", ProcessesToJson(profile, overview)},
                                  {"stacks", StacksToJson(profile, overview.health)},
                                  {"nameless_modules", nameless},
                                  {"unread_debug_info", unread},
                                  {"warnings", warnings}});
  for (const std::string_view key : {facts::kCommand, facts::kCapture}) {
    if (profile.facts.contains(key)) document.Set(key, facts::Text(profile, key));
  }
  for (const losses::Kind& kind : losses::kAll) {
    if (const auto count = facts::Number(profile, kind.key)) document.Set(kind.key, *count);
  }
  if (const std::optional<Nanoseconds> sampled = SampledCpu(profile)) {
    const Nanoseconds charged = facts::Number(profile, facts::kCommandCpu).value_or(0);
    document.Set("unsampled_cpu_ms", Milliseconds(charged - std::min(charged, *sampled)));
  }
  return document;
}

void Print(Output& out, std::string_view label, std::string_view text) {
  if (!text.empty()) out.Prose(fmt::format("{:<10}{}", label, text));
}

void PrintCpu(const Profile& profile, const Overview& overview, Output& out) {
  if (overview.cpu > 0) Print(out, "CPU", fmt::format("{:.1f} ms", Milliseconds(overview.cpu)));
  const std::optional<Nanoseconds> sampled = SampledCpu(profile);
  if (const auto unsampled =
          sampled ? losses::NoticeablyUnsampled(profile, *sampled) : std::nullopt) {
    const Nanoseconds charged = facts::Number(profile, facts::kCommandCpu).value_or(0);
    Print(out, "",
          fmt::format("{:.1f} ms more ({:.0f}% of the command's) could not be sampled: the copy "
                      "capture misses short-lived tasks and, without privilege, the kernel",
                      Milliseconds(*unsampled), Percent(*unsampled, charged)));
  }
}

void PrintHealth(const Profile& profile, const StackHealth& health, Output& out) {
  if (health.stacks == 0) return;
  Print(out, "Stacks",
        fmt::format("{} of {} are whole", WholeShare(health.stacks - health.broken, health.stacks),
                    WithCommas(health.stacks)));
  for (const auto& [end, count] : health.broken_by_cause) {
    const auto [cause, fix] = AdviceFor(profile, end);
    Print(out, "",
          fmt::format("{} broken: {}{}{}", WithCommas(count), cause, fix.empty() ? "" : "; ", fix));
  }
  const uint64_t finished = facts::Number(profile, facts::kFinishedInKernel).value_or(0);
  const uint64_t handed_over = facts::Number(profile, facts::kHandedOver).value_or(0);
  if (finished + handed_over > 0) {
    Print(out, "",
          fmt::format("{:.1f}% finished in the kernel; {} handed over",
                      Percent(finished, finished + handed_over), WithCommas(handed_over)));
  }
}

void PrintProcesses(const Profile& profile, const Overview& overview, Output& out) {
  if (overview.processes.empty()) return;
  const std::vector<std::string> arguments = TellingArguments(profile);
  out.Line();
  out.Heading(fmt::format("{:>9} {:>11}  Process, threads", "ID", "CPU ms"));
  const auto print = [&](uint32_t id, Nanoseconds cpu, std::string_view indent,
                         std::string_view name) {
    out.Line(fmt::format("{:>9} {:>11.1f}  {}{}", id, Milliseconds(cpu), indent, name));
  };
  const auto print_rest = [&](size_t count, size_t listed, std::string_view indent) {
    if (count > listed)
      out.Line(fmt::format("{:23}{}… {} more; --json lists all", "", indent, count - listed));
  };
  for (const ProcessTotal& process : overview.processes | std::views::take(kListedProcesses)) {
    const Process& known = profile.processes[process.id];
    const std::string& telling = arguments[process.id];
    print(known.pid, process.cpu, "", telling.empty() ? known.name : known.name + " " + telling);
    if (process.threads.size() == 1) continue;
    for (const auto& [tid, name, cpu] : process.threads | std::views::take(kListedThreads)) {
      print(tid, cpu, "  ", name);
    }
    print_rest(process.threads.size(), kListedThreads, "  ");
  }
  print_rest(overview.processes.size(), kListedProcesses, "");
}

void PrintNameless(const Profile& profile, const Overview& overview, Output& out) {
  if (overview.nameless.empty()) return;
  out.Line();
  out.Heading(fmt::format("{:>9}  Modules that lack names", "Stacks"));
  for (const auto& [id, stacks] : overview.nameless | std::views::take(kListedModules)) {
    const Module& module = profile.modules[id];
    out.Prose(fmt::format("{:8.1f}%  {}{}{}", Percent(stacks, overview.health.stacks),
                          module.identity.FileName(), module.naming_advice.empty() ? "" : ": ",
                          module.naming_advice));
  }
}

Json ToJson(const FramePointerGap& gap) {
  return Json::Object({{"samples", gap.samples},
                       {"prologue_bytes", gap.prologue_bytes},
                       {"in_first_bytes", gap.in_first_bytes},
                       {"innermost_wrong", gap.innermost_wrong},
                       {"any_wrong", gap.any_wrong}});
}

void PrintGap(const FramePointerGap& gap, Output& out) {
  Print(out, "",
        fmt::format("Frame pointers would lose the innermost caller in {:.1f}% of user samples, "
                    "and some caller in {:.1f}%; {:.1f}% are in a function's first {} bytes",
                    Percent(gap.innermost_wrong, gap.samples), Percent(gap.any_wrong, gap.samples),
                    Percent(gap.in_first_bytes, gap.samples), gap.prologue_bytes));
}

void PrintUnreadDebugInfo(const Profile& profile, Output& out) {
  bool first = true;
  for (const Module* module : PartlyNamed(profile)) {
    if (std::exchange(first, false)) {
      out.Line();
      out.Heading("Modules that lack lines or inlined calls");
    }
    out.Prose(fmt::format("  {}: {}", module->identity.FileName(), module->naming_advice));
  }
}

class Info : public ReadingCommand {
  void Present(const Profile& profile, Output& out) override {
    Select(profile);
    const Overview overview = Summarize(profile, selection_);
    const std::optional<FramePointerGap> gap = MeasureFramePointerGap(profile, selection_);
    if (json_) {
      Json document = ToJson(profile, overview);
      out.Print(gap ? document.Set("frame_pointers", ToJson(*gap)) : document);
      return;
    }
    Print(out, "Command", facts::Text(profile, facts::kCommand));
    Print(out, "Started", facts::StartedText(profile));
    Print(out, "Host", facts::Text(profile, facts::kHost));
    Print(out, "Kernel", facts::Text(profile, facts::kKernel));
    Print(out, "Capture", facts::Text(profile, facts::kCapture));
    Print(out, "Duration", fmt::format("{:.3f} s", InUnits(profile.Duration(), kSecond)));
    std::string_view label = "Events";
    for (const auto& [name, count, lost] : overview.events) {
      Print(out, std::exchange(label, ""),
            fmt::format("{} {}, {} lost", WithCommas(count), name, WithCommas(lost)));
    }
    Print(out, "Also lost", losses::Describe(profile));
    PrintCpu(profile, overview, out);
    PrintHealth(profile, overview.health, out);
    if (gap) PrintGap(*gap, out);
    PrintProcesses(profile, overview, out);
    PrintNameless(profile, overview, out);
    PrintUnreadDebugInfo(profile, out);
  }
};

const Registered<Info> kInfoEntry("info",
                                  "Processes, threads, CPU time, events, losses and stack health");

}  // namespace
}  // namespace cairn
