#include "formats/pprof/sample_types.h"

#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <algorithm>

#include "formats/input.h"
#include "profile/default_weight.h"
#include "profile/waits.h"

namespace cairn::pprof {
namespace {

struct KnownUnit {
  std::string_view name;
  std::string_view abbreviation;
  FieldType type;
  int64_t scale;
};

constexpr std::array<KnownUnit, 10> kKnownUnits = {{
    {"nanoseconds", "ns", FieldType::kDuration, 1},
    {"microseconds", "us", FieldType::kDuration, kMicrosecond},
    {"milliseconds", "ms", FieldType::kDuration, kMillisecond},
    {"seconds", "s", FieldType::kDuration, kSecond},
    {"minutes", "min", FieldType::kDuration, 60 * kSecond},
    {"hours", "hr", FieldType::kDuration, 3600 * kSecond},
    {"bytes", "b", FieldType::kBytes, 1},
    {"kilobytes", "kb", FieldType::kBytes, 1 << 10},
    {"megabytes", "mb", FieldType::kBytes, 1 << 20},
    {"gigabytes", "gb", FieldType::kBytes, 1 << 30},
}};

KnownUnit UnitNamed(std::string_view text) {
  const std::string name = absl::AsciiStrToLower(std::string(text));
  for (const KnownUnit& unit : kKnownUnits) {
    if (name == unit.name || name + 's' == unit.name || name == unit.abbreviation) return unit;
  }
  return {.type = FieldType::kNumber, .scale = 1};
}

bool Mentions(std::string_view name, const RE2& pattern) {
  return RE2::PartialMatch(std::string(name), pattern);
}

// Empty unless the name says what the time was spent on.
std::string_view WeightOfTime(std::string_view name) {
  static const RE2 kWait(R"((?i)delay|wait|contention|off.?cpu|^block|^lock.time$)");
  static const RE2 kCpu("(?i)cpu|task.clock");
  static const RE2 kWall("(?i)wall|^real");
  if (name == waits::kReadyField) return waits::kReadyField;
  if (Mentions(name, kWait)) return waits::kWaitField;
  if (Mentions(name, kCpu)) return kCpuField;
  return Mentions(name, kWall) ? kWallField : "";
}

bool CountsSamples(std::string_view name) {
  static const RE2 kSamples("^(?:(?:cpu|wall)[-_]?)?sample");
  return name.empty() || Mentions(name, kSamples);
}

}  // namespace

bool IsWeight(std::string_view name) {
  return name == kCountField || name == kCpuField || name == kWallField || name == kBytesField ||
         name == kPeriodField || name == waits::kWaitField || name == waits::kReadyField;
}

SampleTypes::SampleTypes(const Message& message) {
  if (message.sample_types.size() > kMaxEventFields) {
    Fail("it has more than the limit of {} sample types", kMaxEventFields);
  }
  std::vector<std::string_view> names;
  for (const Numbers& type : message.sample_types) {
    const size_t index = names.size();
    const std::string_view name = names.emplace_back(message.String(type[kTypeName]));
    const std::string_view unit_name = message.String(type[kTypeUnit]);
    const KnownUnit unit = UnitNamed(unit_name);
    kind.fields.push_back({"", unit.type});
    scales.push_back(unit.scale);
    const bool counts = unit_name == "count" || unit_name.empty();
    if (counts && !count && (index == 0 || CountsSamples(name))) count = index;
    if (unit.type == FieldType::kBytes) {
      const bool is_live = name == "inuse_space" || name == "inuse-space" || name == "heap-space" ||
                           name == "outstanding";
      if (is_live && !live_bytes) live_bytes = index;
      if (!is_live && !bytes) bytes = index;
    }
    if (name == message.String(message.period_type[kTypeName]) &&
        unit_name == message.String(message.period_type[kTypeUnit]) && !in_periods) {
      in_periods = index;
    }
    if (!name.empty() && name == message.String(message.default_type)) chosen = index;
  }
  if (!bytes) bytes = live_bytes;

  const auto times = std::ranges::count(kind.fields, FieldType::kDuration, &Field::type);
  for (size_t index = 0; index < names.size(); ++index) {
    std::string_view weight;
    const FieldType type = kind.fields[index].type;
    if (type == FieldType::kDuration) {
      weight = WeightOfTime(names[index]);
      // A type that is only called "time" is what the sampler's clock was, and else no CPU time.
      if (weight.empty() && times == 1) {
        weight = WeightOfTime(message.String(message.period_type[kTypeName]));
        if (weight.empty()) weight = kWallField;
      }
    } else if (index == count || index == bytes) {
      weight = index == count ? kCountField : kBytesField;
    } else if (type == FieldType::kNumber && names[index] != "inuse_objects") {
      weight = kPeriodField;
    }
    std::string name(weight);
    if (weight.empty() || kind.FindField(weight)) {
      name = names[index];
      if (name.empty() || IsWeight(name) || name == kReleasedField || kind.FindField(name)) {
        name += fmt::format("_{}", index + 1);
      }
    }
    kind.fields[index].name = std::move(name);
  }
  cpu = kind.FindField(kCpuField);
  const std::string_view counted = count ? names[*count] : "";
  kind.name = CountsSamples(counted) ? kProfileEvent : counted;
  if (counted.ends_with("_objects")) kind.name = "Allocation";
}

std::string SampleTypes::FavouredWeight() const {
  if (chosen && IsWeight(kind.fields[*chosen].name)) return kind.fields[*chosen].name;
  if (cpu) return std::string(kCpuField);
  // pprof shows the last type.
  for (size_t index = scales.size(); index-- > 0;) {
    if (IsWeight(kind.fields[index].name)) return kind.fields[index].name;
  }
  return "";
}

}  // namespace cairn::pprof
