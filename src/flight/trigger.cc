#include "flight/trigger.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <cmath>
#include <set>

#include "analysis/query/event_span.h"
#include "analysis/query/selection.h"
#include "base/error.h"
#include "base/quantities.h"
#include "base/text.h"
#include "capture/events/named_events.h"

namespace cairn {
namespace {

[[noreturn]] void RefuseTrigger(const std::string& text, std::string_view problem) {
  throw UsageError(fmt::format("--trigger '{}': {}", text, problem));
}

int64_t LevelOf(const TriggerSpec& spec, FieldType type) {
  std::optional<uint64_t> level;
  if (type == FieldType::kDuration) {
    level = ParseSeconds(spec.level);
    if (!level) RefuseTrigger(spec.text, "give a time, such as 100ms");
  } else if (type == FieldType::kBytes) {
    level = ParseBytes(spec.level);
    if (!level) RefuseTrigger(spec.text, "give bytes, such as 4096 or 10M");
  } else if (int64_t number = 0; absl::SimpleAtoi(spec.level, &number)) {
    return number;
  } else {
    RefuseTrigger(spec.text, "give a whole number");
  }
  return static_cast<int64_t>(std::min<uint64_t>(*level, INT64_MAX));
}

bool HasLevels(FieldType type) {
  return type == FieldType::kNumber || type == FieldType::kDuration || type == FieldType::kBytes;
}

std::string AmountText(FieldType type, int64_t value) {
  if (type == FieldType::kDuration) return fmt::format("{:.3f} ms", InUnits(value, kMillisecond));
  return type == FieldType::kBytes ? ByteSize(value) : std::to_string(value);
}

// Absent once the process has gone.
std::optional<Nanoseconds> CpuTimeOf(uint32_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (pid == 0 || clock_getcpuclockid(static_cast<pid_t>(pid), &clock) != 0 ||
      clock_gettime(clock, &time) != 0) {
    return std::nullopt;
  }
  return ToNanoseconds(time);
}

}  // namespace

TriggerSpec TriggerSpec::Parse(const std::string& text) {
  TriggerSpec spec{text};
  if (RE2::FullMatch(text, R"((?i)\s*crash\s*)")) return spec;
  if (RE2::FullMatch(text, R"((?i)\s*cpu(?::([^>]+?))?\s*>\s*([^\s%]+)\s*%?\s*)", &spec.subject,
                     &spec.level)) {
    spec.kind = Kind::kCpu;
  } else if (RE2::FullMatch(text, R"(\s*(?:(\S+)\.)?(\w+)\s*>\s*(\S+)\s*)", &spec.subject,
                            &spec.field, &spec.level)) {
    spec.kind = Kind::kField;
  } else {
    RefuseTrigger(text, "write 'cpu>PERCENT', 'FIELD>VALUE' or 'crash', in quotes");
  }
  return spec;
}

Trigger::Trigger(TriggerSpec spec, const Profile& profile) : spec_(std::move(spec)) {
  if (spec_.kind == TriggerSpec::Kind::kCpu) {
    if (!absl::SimpleAtod(spec_.level, &cpu_percent_) || !std::isfinite(cpu_percent_) ||
        cpu_percent_ < 0) {
      RefuseTrigger(spec_.text, "give a percentage of one CPU, such as 80");
    }
    return;
  }
  std::set<std::string> others;
  for (KindId id = 0; id < profile.events.size(); ++id) {
    const EventKind& kind = profile.events[id].kind;
    if (spec_.kind == TriggerSpec::Kind::kCrash) {
      if (kind.name == kCrashEvent) watched_.push_back({id, kind.FindField("sig").value()});
      continue;
    }
    for (size_t field = 0; field < kind.fields.size(); ++field) {
      const auto& [name, type] = kind.fields[field];
      if (!HasLevels(type) || name == kOpenField) continue;
      others.insert(kind.name + "." + name);
      if (name == spec_.field &&
          (spec_.subject.empty() || absl::EqualsIgnoreCase(kind.name, spec_.subject))) {
        watched_.push_back({id, field, LevelOf(spec_, type)});
      }
    }
  }
  if (spec_.kind == TriggerSpec::Kind::kField && watched_.empty()) {
    RefuseTrigger(spec_.text,
                  fmt::format("no event that is recorded has that field; there are: {}. "
                              "--stackwalk adds events",
                              fmt::join(others, ", ")));
  }
}

std::optional<Firing> Trigger::Search(const SegmentPart& part, const Profile& profile) const {
  std::optional<Firing> first;
  for (const auto& [id, field, level] : watched_) {
    const EventBlock& events = part.events[id];
    const EventKind& kind = profile.events[id].kind;
    const std::optional<size_t> open = kind.FindField(kOpenField);
    const EventSpan span(kind);
    for (size_t row = 0; row < events.size(); ++row) {
      const int64_t value = events.values[field][row];
      if (value <= level || (open && events.values[*open][row] != 0)) continue;
      const Nanoseconds end = span.EndOf(events, row);
      if (first && first->time <= end) continue;
      first = {end, spec_.kind == TriggerSpec::Kind::kCrash
                        ? fmt::format("a process crashed by signal {}", value)
                        : fmt::format("{} of {} was {}", spec_.field, kind.name,
                                      AmountText(kind.fields[field].type, value))};
    }
  }
  return first;
}

std::optional<Firing> Trigger::Measure(std::span<const Process* const> processes,
                                       Nanoseconds time) {
  if (spec_.kind != TriggerSpec::Kind::kCpu) return std::nullopt;
  // `time` lags behind while the replay is busy, and the processes' clocks do not.
  const Nanoseconds now = Now();
  const Nanoseconds passed = now - std::exchange(measured_at_, now);
  const auto before = std::exchange(cpu_by_process_, {});
  std::optional<Firing> firing;
  double highest = cpu_percent_;
  for (const Process* process : processes) {
    if (!MatchesTask(spec_.subject, process->pid, process->name)) continue;
    const std::optional<Nanoseconds> cpu = CpuTimeOf(process->pid);
    if (!cpu) continue;
    cpu_by_process_[process->key] = *cpu;
    const auto earlier = before.find(process->key);
    if (earlier == before.end() || *cpu < earlier->second) continue;
    if (const double percent = Percent(*cpu - earlier->second, passed); percent > highest) {
      highest = percent;
      firing = {time,
                fmt::format("{} ({}) used {:.0f}% of a CPU", process->name, process->pid, percent)};
    }
  }
  return firing;
}

}  // namespace cairn
