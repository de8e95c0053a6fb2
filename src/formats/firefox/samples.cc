#include "formats/firefox/samples.h"

#include <numeric>
#include <ranges>

namespace cairn::firefox {

Numbers TimesOf(Value table) {
  std::vector<double> times = table["timeDeltas"].Numbers();
  if (times.empty()) return ColumnOf(table, "time");
  std::partial_sum(times.begin(), times.end(), times.begin());
  return Numbers(std::move(times));
}

SampleReader::SampleReader(ProfileBuilder& builder, Value meta, const TimeRange& range)
    : builder_(builder),
      range_(range),
      samples_(builder.AddKind({std::string(kProfileEvent),
                                {{std::string(kCountField)},
                                 {std::string(kCpuField), FieldType::kDuration},
                                 {std::string(kPeriodField), FieldType::kDuration}}})),
      interval_ms_(meta["interval"].NumberOr(0)) {
  const std::string_view unit = meta["sampleUnits"]["threadCPUDelta"].Text().value_or("");
  counts_cycles_ = unit == "variable CPU cycles";
  if (!counts_cycles_) cpu_units_per_ms_ = unit == "ns" ? 1e6 : 1e3;
}

void SampleReader::Calibrate(Value thread) {
  if (!counts_cycles_) return;
  const Numbers times = TimesOf(thread["samples"]);
  const Numbers cycles = ColumnOf(thread["samples"], "threadCPUDelta");
  for (size_t row = 1; row < times.size(); ++row) {
    const double elapsed = times[row] - times[row - 1];
    if (elapsed > 0) cpu_units_per_ms_ = std::fmax(cpu_units_per_ms_, cycles[row] / elapsed);
  }
}

void SampleReader::ReadSamples(Value table, const ThreadInput& input) {
  const Numbers stacks = ColumnOf(table, "stack");
  const Numbers times = TimesOf(table);
  const Numbers weights = ColumnOf(table, "weight");
  const Numbers cpu = ColumnOf(table, "threadCPUDelta");
  const bool weighs_time = table["weightType"].Text() == "tracing-ms";
  const bool has_cpu = std::ranges::any_of(std::views::iota(size_t{0}, cpu.size()),
                                           [&](size_t row) { return !std::isnan(cpu[row]); });
  if (!has_cpu && !stacks.empty() && !std::exchange(lacks_cpu_, true))
    builder_.Warn(
        "it has samples without CPU times, which count as CPU even if their thread slept");
  // A row without a stack is no sample; its CPU time goes to the next one.
  double cpu_ms = 0;
  for (size_t row = 0; row < stacks.size(); ++row) {
    const double weight = std::isnan(weights[row]) ? 1 : weights[row];
    if (has_cpu) cpu_ms += std::fmax(cpu[row] / cpu_units_per_ms_, 0);
    const std::optional<uint64_t> stack = stacks.Index(row);
    if (!stack) continue;
    const double period_ms = std::fmax(weight * (weighs_time ? 1 : interval_ms_), 0);
    if (!has_cpu) cpu_ms = period_ms;
    const std::array values = {weighs_time ? 1 : RoundedValue(weight),
                               RoundedValue(std::exchange(cpu_ms, 0) * kMillisecond),
                               RoundedValue(period_ms * kMillisecond)};
    builder_.AddEvent(samples_, {.time = range_.SinceStart(times[row] + input.clock_offset),
                                 .thread = input.id,
                                 .stack = input.stacks.StackOf(*stack),
                                 .values = values});
  }
}

void SampleReader::ReadAllocations(Value table, std::string_view kind_name,
                                   const ThreadInput& input) {
  const Numbers stacks = ColumnOf(table, "stack");
  const Numbers times = TimesOf(table);
  const Numbers weights = ColumnOf(table, "weight");
  for (size_t row = 0; row < stacks.size(); ++row) {
    const std::optional<uint64_t> stack = stacks.Index(row);
    // A negative weight is a release.
    const std::array bytes = {RoundedValue(weights[row])};
    if (!stack || bytes[0] < 0) continue;
    const auto [kind, added] = allocations_.try_emplace(kind_name);
    if (added) {
      kind->second = builder_.AddKind(
          {std::string(kind_name), {{std::string(kBytesField), FieldType::kBytes}}});
    }
    builder_.AddEvent(kind->second, {.time = range_.SinceStart(times[row] + input.clock_offset),
                                     .thread = input.id,
                                     .stack = input.stacks.StackOf(*stack),
                                     .values = bytes});
  }
}

void SampleReader::Read(const ThreadInput& input) {
  const Value samples = input.thread["samples"];
  if (samples["weightType"].Text() == "bytes") {
    ReadAllocations(samples, "Allocation", input);
  } else {
    ReadSamples(samples, input);
  }
  ReadAllocations(input.thread["nativeAllocations"], "Allocation", input);
  ReadAllocations(input.thread["jsAllocations"], "JSAllocation", input);
}

}  // namespace cairn::firefox
