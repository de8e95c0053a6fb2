#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"

// The parts of pprof's profile.proto that Cairn uses. Texts are indexes into the strings.
namespace cairn::pprof {

// The numbers of the fields of each message.
enum ProfileField : uint8_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14,
};
enum TypeField : uint8_t { kTypeName = 1, kTypeUnit = 2 };
enum SampleField : uint8_t { kSampleLocations = 1, kSampleValues = 2, kSampleLabel = 3 };
enum LabelField : uint8_t { kLabelKey = 1, kLabelText = 2, kLabelNumber = 3, kLabelUnit = 4 };
inline constexpr uint8_t kId = 1;  // In a mapping, a location and a function.
enum MappingField : uint8_t {
  kMappingStart = 2,
  kMappingLimit = 3,
  kMappingOffset = 4,
  kMappingPath = 5,
  kMappingBuildId = 6,
  kMappingHasFunctions = 7,
  kMappingHasFiles = 8,
  kMappingHasLines = 9,
  kMappingHasInlinedCalls = 10,
};
enum LocationField : uint8_t { kLocationMapping = 2, kLocationAddress = 3, kLocationLine = 4 };
enum LineField : uint8_t { kLineFunction = 1, kLineNumber = 2 };
enum FunctionField : uint8_t { kFunctionName = 2, kFunctionSymbol = 3, kFunctionFile = 4 };

// The path of the mapping that holds a program's labels.
inline constexpr std::string_view kLabelsPath = "[labels]";

// A message that holds only numbers, by field.
using Numbers = std::array<uint64_t, 7>;

struct Location {
  uint64_t mapping = 0;
  uint64_t address = 0;
  std::vector<std::pair<uint64_t, uint64_t>> lines;  // Function and number, innermost first.
};

struct Sample {
  std::vector<uint64_t> locations;  // Innermost first.
  std::vector<uint64_t> values;
  std::vector<Numbers> labels;
};

// It points into the bytes.
struct Message {
  // Throws an Error that gives the offset. Bytes that are cut short give what they hold.
  explicit Message(Bytes bytes);

  // Empty if the strings were cut off.
  std::string_view String(uint64_t index) const;
  void ReadSample(size_t index, Sample& sample) const;
  size_t OffsetOf(std::string_view part) const { return part.data() - whole.data(); }

  std::string_view whole;
  std::vector<Numbers> sample_types;
  std::vector<std::string_view> samples;
  absl::flat_hash_map<uint64_t, Numbers> mappings;
  absl::flat_hash_map<uint64_t, Location> locations;
  absl::flat_hash_map<uint64_t, Numbers> functions;
  std::vector<std::string_view> strings;
  uint64_t main_mapping = 0;
  uint64_t date = 0;
  uint64_t duration = 0;
  Numbers period_type{};
  uint64_t period = 0;
  uint64_t default_type = 0;
  uint64_t unknown_fields = 0;
  bool cut_short = false;
};

}  // namespace cairn::pprof
