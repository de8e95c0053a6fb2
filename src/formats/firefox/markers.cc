#include "formats/firefox/markers.h"

#include "formats/text_input.h"

namespace cairn::firefox {
namespace {

constexpr std::string_view kPlainType = "Marker";
constexpr std::string_view kNameField = "name";
constexpr std::string_view kDurationField = "duration";
constexpr double kIntervalStart = 2;
constexpr double kIntervalEnd = 3;

// Zero unless the format is one of time.
double NanosecondsIn(std::string_view format) {
  if (format == "duration" || format == "milliseconds" || format == "seconds") return kMillisecond;
  if (format == "microseconds") return kMicrosecond;
  return format == "nanoseconds" ? 1 : 0;
}

FieldType TypeOfFormat(std::string_view format) {
  if (NanosecondsIn(format) != 0) return FieldType::kDuration;
  if (format == "bytes") return FieldType::kBytes;
  if (format == "tid") return FieldType::kThread;
  return format == "integer" ? FieldType::kNumber : FieldType::kText;
}

std::optional<uint64_t> StackRowOf(Value data) {
  if (const Value cause = data["cause"]) return Numbers::AsIndex(cause["stack"].Number());
  return ColumnOf(data["stack"]["samples"], "stack").Index(0);
}

}  // namespace

void MarkerReader::AddSchemas(Value meta) {
  for (const Value schema : meta["markerSchema"].Items()) {
    const std::string_view name = schema["name"].Text().value_or(kProfileEvent);
    if (name == kProfileEvent || types_.contains(name) || types_.size() == kMaxEventKinds / 2)
      continue;
    std::vector<Member>& members = types_[name].members;
    for (const Value field : schema[schema["fields"] ? "fields" : "data"].Items()) {
      const std::optional<std::string_view> key = field["key"].Text();
      const std::optional<std::string_view> format = field["format"].Text();
      if (key && format && members.size() + 2 < kMaxEventFields) members.push_back({*key, *format});
    }
  }
}

std::pair<const MarkerReader::Type&, KindId> MarkerReader::TypeOf(std::string_view name) {
  if (!types_.contains(name)) name = kPlainType;
  Type& type = types_[name];
  if (!type.kind) {
    EventKind kind{std::string(name)};
    for (const auto& [key, format] : type.members)
      kind.fields.push_back({std::string(key), TypeOfFormat(format)});
    for (Field own : {Field{std::string(kNameField), FieldType::kText},
                      Field{std::string(kDurationField), FieldType::kDuration}}) {
      if (kind.FindField(own.name)) own.name.insert(0, "marker_");
      kind.fields.push_back(own);
    }
    type.kind = builder_.AddKind(std::move(kind));
  }
  return {type, *type.kind};
}

int64_t MarkerReader::ValueOf(Value value, std::string_view format, const StringTable& strings) {
  const double number = value.Number();
  switch (TypeOfFormat(format)) {
    case FieldType::kDuration: return RoundedValue(number * NanosecondsIn(format));
    case FieldType::kThread: {
      const auto found = threads_.find(Numbers::AsIndex(number).value_or(UINT32_MAX));
      return found != threads_.end() ? int64_t{found->second} : -1;
    }
    case FieldType::kText:
      if (std::isnan(number)) return builder_.String(value.Text().value_or(""));
      if (format == "unique-string" || format.ends_with("flow-id")) {
        return builder_.String(strings.At(Numbers::AsIndex(number)));
      }
      return builder_.String(fmt::format("{}", number));
    default: return RoundedValue(number);
  }
}

void MarkerReader::Add(const Marker& marker, const ThreadInput& input) {
  const auto [type, kind] = TypeOf(marker.data["type"].Text().value_or(kPlainType));
  std::vector<int64_t> values;
  for (const auto& [key, format] : type.members) {
    values.push_back(ValueOf(marker.data[key], format, input.strings));
  }
  values.push_back(builder_.String(marker.name));
  values.push_back(RoundedValue(std::fmax(marker.end - marker.start, 0) * kMillisecond));
  const std::optional<uint64_t> row = StackRowOf(marker.data);
  builder_.AddEvent(kind,
                    {.time = range_.SinceStart(marker.start + input.clock_offset),
                     .thread = input.id,
                     .stack = row ? input.stacks.StackOf(*row) : EmptyStack(StackEnd::kNotWalked),
                     .values = values});
}

void MarkerReader::Read(const ThreadInput& input) {
  const Value table = input.thread["markers"];
  const Numbers names = ColumnOf(table, "name");
  const Numbers phases = ColumnOf(table, "phase");
  const Numbers starts = ColumnOf(table, phases.empty() ? "time" : "startTime");
  const Numbers ends = ColumnOf(table, "endTime");
  const std::vector<Value> data = ValuesOf(table, "data");
  std::map<std::string_view, std::vector<Marker>> begun;
  for (size_t row = 0; row < names.size(); ++row) {
    Marker marker{input.strings.At(names.Index(row)), starts[row],
                  phases[row] == 1 ? ends[row] : NAN, row < data.size() ? data[row] : Value()};
    // Before markers had phases, their data said the same.
    const auto interval = phases.empty() ? marker.data["interval"].Text() : std::nullopt;
    if (phases.empty()) {
      marker.start = marker.data["startTime"].NumberOr(marker.start);
      marker.end = marker.data["endTime"].Number();
    }
    if (phases[row] == kIntervalStart || interval == "start") {
      begun[marker.name].push_back(marker);
      continue;
    }
    if (phases[row] == kIntervalEnd || interval == "end") {
      marker.start = marker.end = phases.empty() ? marker.start : ends[row];
      if (std::vector<Marker>& open = begun[marker.name]; !open.empty()) {
        marker = {marker.name, open.back().start, marker.end,
                  open.back().data ? open.back().data : marker.data};
        open.pop_back();
      }
    }
    Add(marker, input);
  }
  for (const auto& [name, open] : begun) {
    for (const Marker& marker : open) Add(marker, input);
  }
}

}  // namespace cairn::firefox
