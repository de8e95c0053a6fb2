#include "formats/perf/event_names.h"

#include <fmt/format.h>

#include <array>

#include "profile/facts.h"

namespace cairn::perf {
namespace {

constexpr std::array kHardware = {"cycles",
                                  "instructions",
                                  "cache-references",
                                  "cache-misses",
                                  "branches",
                                  "branch-misses",
                                  "bus-cycles",
                                  "stalled-cycles-frontend",
                                  "stalled-cycles-backend",
                                  "ref-cycles"};
constexpr std::array kSoftware = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output"};

std::string_view WithoutModifiers(std::string_view event) {
  const size_t last = event.find_last_not_of("ukhIGHpPSDWebR");
  if (last == std::string_view::npos) return event;
  if (event[last] == '/') return event.substr(0, last + 1);
  return event[last] == ':' ? event.substr(0, last) : event;
}

}  // namespace

std::string NameOf(const perf_event_attr& attributes) {
  // The upper half of a hardware event's number is its PMU.
  const auto number = static_cast<uint32_t>(attributes.config);
  if (attributes.type == PERF_TYPE_HARDWARE && number < kHardware.size()) return kHardware[number];
  if (attributes.type == PERF_TYPE_SOFTWARE && number < kSoftware.size()) return kSoftware[number];
  if (attributes.type == PERF_TYPE_TRACEPOINT) return fmt::format("tracepoint-{}", number);
  return fmt::format("event-{}-{:#x}", attributes.type, attributes.config);
}

std::string_view BareName(std::string_view event) {
  event = WithoutModifiers(event);
  const size_t slash = event.find('/');
  if (slash == std::string_view::npos) return event;
  const std::string_view terms = event.substr(slash + 1);
  const std::string_view first = terms.substr(0, terms.find_first_of(",/"));
  const bool has_pmu = !first.empty() && first.find('=') == std::string_view::npos;
  return has_pmu ? WithoutModifiers(first) : event.substr(0, slash);
}

bool IsClock(std::string_view event) {
  return BareName(event) == "cpu-clock" || BareName(event) == "task-clock";
}

std::string KindNames::Of(std::string_view event) {
  const std::string plain(WithoutModifiers(event));
  const std::string_view modifiers = event.substr(plain.size());
  if (modifiers_.emplace(plain, modifiers).first->second != modifiers) return std::string(event);
  const std::string_view bare = BareName(event);
  if (cpu_event_.empty() && (IsClock(event) || bare == "cycles" || bare == "cpu-cycles")) {
    cpu_event_ = bare;
    builder_.SetFact(facts::kProfileEventSource, cpu_event_);
  }
  return bare == cpu_event_ ? std::string(kProfileEvent) : plain;
}

}  // namespace cairn::perf
