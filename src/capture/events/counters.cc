#include "capture/events/counters.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "base/error.h"
#include "capture/perf_event.h"

namespace cairn {
namespace {

std::optional<std::string> ReadPmuFile(const std::string& pmu, const std::string& name) {
  std::optional<std::string> text =
      ReadFile(fmt::format("/sys/bus/event_source/devices/{}/{}", pmu, name));
  if (text) absl::StripAsciiWhitespace(&*text);
  return text;
}

// Spreads the value over the bits that a format such as "config:0-7,32-35" names.
std::optional<uint64_t> PlaceBits(const std::string& format, uint64_t value) {
  constexpr std::string_view kWord = "config:";
  if (!format.starts_with(kWord)) return std::nullopt;
  uint64_t config = 0;
  for (const absl::string_view range : absl::StrSplit(format.substr(kWord.size()), ',')) {
    const std::pair<std::string, std::string> ends = absl::StrSplit(range, '-');
    const uint64_t last = std::stoul(ends.second.empty() ? ends.first : ends.second);
    for (uint64_t bit = std::stoul(ends.first); bit <= last && bit < 64; ++bit, value >>= 1) {
      config |= (value & 1) << bit;
    }
  }
  return config;
}

}  // namespace

bool IsMissing(const CounterRecipe& counter) {
  perf_event_attr attributes{.type = counter.type, .config = counter.config};
  attributes.sample_period = UINT32_MAX;
  attributes.disabled = attributes.exclude_kernel = attributes.exclude_hv = 1;
  return !TryOpenPerfEvent(attributes, 0, -1) &&
         (errno == ENOENT || errno == EOPNOTSUPP || errno == EINVAL || errno == ENODEV);
}

bool CountsCycles(const CounterRecipe& counter) {
  return counter.type == PERF_TYPE_HARDWARE && counter.config == PERF_COUNT_HW_CPU_CYCLES;
}

CounterRecipe ParseRawCounter(const std::string& text) {
  const auto refuse = [&](std::string_view problem) {
    return UsageError(fmt::format("cannot record '{}': {}", text, problem));
  };
  std::string pmu;
  std::string terms;
  if (!RE2::FullMatch(text, R"((\w+)/([\w=,.-]+)/)", &pmu, &terms)) {
    throw refuse("write uprobe:BINARY:FUNCTION for a function, or PMU/TERMS/ for a counter");
  }
  const std::optional<std::string> type = ReadPmuFile(pmu, "type");
  if (!type) throw refuse("this machine has no such PMU");
  CounterRecipe counter{static_cast<uint32_t>(std::stoul(*type))};
  terms = ReadPmuFile(pmu, "events/" + terms).value_or(terms);
  for (const absl::string_view term : absl::StrSplit(terms, ',')) {
    const auto [key, digits] = std::pair<std::string, std::string>(absl::StrSplit(term, '='));
    const uint64_t value = digits.empty() ? 1 : std::strtoull(digits.c_str(), nullptr, 0);
    const std::optional<uint64_t> bits =
        key == "config" ? value : PlaceBits(ReadPmuFile(pmu, "format/" + key).value_or(""), value);
    if (!bits) throw refuse(fmt::format("Cairn knows no term '{}' for this PMU", key));
    counter.config |= *bits;
  }
  return counter;
}

void AddCounter(const WantedEvent& wanted, CounterRecipe counter, TraceContext& context) {
  if (CountsCycles(counter) && IsMissing(counter)) {
    context.warn("this machine has no cycle counter, so cycles samples the CPU clock");
    counter = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK};
  }
  Probe probe{.name = wanted.name,
              .attributes = {.type = counter.type, .config = counter.config},
              .user_stack = wanted.with_stack,
              .kernel_stack = wanted.with_stack};
  if (counter.type != PERF_TYPE_SOFTWARE && IsMissing(counter)) {
    errno = ENOENT;
    FailToOpenPerfEvent(wanted.name, probe.attributes, false);
  }
  probe.attributes.freq = counter.each_count ? 0 : 1;
  probe.attributes.sample_period = counter.each_count ? 1 : context.frequency;
  const bool is_clock =
      counter.type == PERF_TYPE_SOFTWARE && counter.config <= PERF_COUNT_SW_TASK_CLOCK;
  EventKind kind{
      wanted.name,
      {{std::string(kPeriodField), is_clock ? FieldType::kDuration : FieldType::kNumber}}};
  if (counter.has_address) kind.fields.push_back({"address", FieldType::kAddress});
  probe.kinds = {context.ingest.builder().AddKind(kind)};
  probe.handle = [&ingest = context.ingest, id = probe.kinds[0],
                  count = kind.fields.size()](const RawEvent& event) {
    const std::array values = {static_cast<int64_t>(event.period),
                               static_cast<int64_t>(event.address)};
    ingest.AddEvent(id, event.stack, event.cpu, std::span(values).first(count));
  };
  context.probes.push_back(std::move(probe));
}

}  // namespace cairn
