// OTLP's profiles over HTTP, in the layout of opentelemetry-proto 1.10 and later. Each process is a
// resource, and all share one dictionary.
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "agent/delivery/protocol.h"
#include "base/text.h"

namespace cairn {
namespace otlp {
namespace {

using protozero::pbf_writer;
using Rows = std::span<const Shipment::Row>;

// The numbers of the fields of each message.
enum RequestField : uint8_t { kResourceProfiles = 1, kDictionary = 2 };
enum ResourceField : uint8_t { kResource = 1, kScopeProfiles = 2, kResourceAttribute = 1 };
enum ScopeField : uint8_t { kScope = 1, kProfile = 2, kScopeName = 1, kScopeVersion = 2 };
enum ProfileField : uint8_t {
  kSampleType = 1,
  kSample = 2,
  kTime = 3,
  kDuration = 4,
  kPeriodType = 5,
  kPeriod = 6,
  kProfileId = 7
};
enum TypeField : uint8_t { kTypeName = 1, kTypeUnit = 2 };
enum SampleField : uint8_t { kSampleStack = 1, kSampleAttributes = 2, kSampleValues = 4 };
enum DictionaryField : uint8_t {
  kMappings = 1,
  kLocations = 2,
  kFunctions = 3,
  kLinks = 4,
  kStrings = 5,
  kAttributes = 6,
  kStacks = 7
};
enum MappingField : uint8_t { kMappingLimit = 2, kMappingPath = 4, kMappingAttributes = 5 };
enum LocationField : uint8_t {
  kLocationMapping = 1,
  kLocationAddress = 2,
  kLocationLine = 3,
  kLocationAttributes = 4
};
enum LineField : uint8_t { kLineFunction = 1, kLineNumber = 2 };
enum FunctionField : uint8_t { kFunctionName = 1, kFunctionFile = 3 };
enum AttributeField : uint8_t { kKey = 1, kValue = 2, kTextValue = 1, kNumberValue = 3 };
constexpr uint8_t kStackLocations = 1;
// In an answer: the message of a Status, and a response's partial success with its two fields.
enum AnswerField : uint8_t { kMessage = 2, kPartialSuccess = 1, kRejectedProfiles = 1 };

std::string Value(const std::string& text) {
  std::string bytes;
  pbf_writer(bytes).add_string(kTextValue, text);
  return bytes;
}

std::string Value(int64_t number) {
  std::string bytes;
  pbf_writer(bytes).add_int64(kNumberValue, number);
  return bytes;
}

std::string FrameTypeOf(ModuleKind kind) {
  constexpr std::array<const char*, kLanguages.size()> kOfLanguages = {"cpython", "jvm", "v8js",
                                                                       "ruby",    "php", "perl"};
  if (IsInterpreted(kind)) return kOfLanguages.at(LanguageIndexOf(kind));
  return kind == ModuleKind::kKernel ? "kernel" : "native";
}

class RequestEncoder {
 public:
  explicit RequestEncoder(const Load& load) : load_(load), profile_(load.shipment.profile()) {}

  std::string Encode() && {
    ForEachRun(load_.rows, &Shipment::Row::process, [&](Rows rows) { AddProcess(rows); });
    {
      pbf_writer dictionary(out_, kDictionary);
      const EntryTable links;
      for (const auto& [field, table] : {std::pair(kMappings, &std::as_const(mappings_)),
                                         {kLocations, &locations_},
                                         {kFunctions, &functions_},
                                         {kLinks, &links},
                                         {kStrings, &strings_},
                                         {kAttributes, &attributes_},
                                         {kStacks, &stacks_}}) {
        for (const std::string& entry : table->entries()) dictionary.add_bytes(field, entry);
      }
    }
    return std::move(bytes_);
  }

 private:
  static void ForEachRun(Rows rows, auto key, auto visit) {
    while (!rows.empty()) {
      const auto end = std::ranges::find_if(
          rows, [&](const Shipment::Row& row) { return row.*key != rows.front().*key; });
      visit(Rows(rows.begin(), end));
      rows = {end, rows.end()};
    }
  }

  void AddProcess(Rows rows) {
    const ProcessId process = rows.front().process;
    pbf_writer profiles(out_, kResourceProfiles);
    {
      pbf_writer resource(profiles, kResource);
      std::map<std::string, std::string> values;
      for (const auto& [key, text] : LabelsFor(load_, process, ServerOptions::Kind::kOtlp))
        values[key] = Value(text);
      values["process.pid"] = Value(int64_t{profile_.processes[process].pid});
      for (const auto& [key, value] : values) {
        pbf_writer attribute(resource, kResourceAttribute);
        attribute.add_string(kKey, key);
        attribute.add_message(kValue, value);
      }
    }
    pbf_writer scoped(profiles, kScopeProfiles);
    {
      pbf_writer scope(scoped, kScope);
      scope.add_string(kScopeName, "cairn");
      scope.add_string(kScopeVersion, CAIRN_VERSION);
    }
    ForEachRun(rows, &Shipment::Row::is_off_cpu, [&](Rows alike) { AddProfile(alike, scoped); });
  }

  // A profile has one type of value. Servers know CPU time as a count with a period.
  void AddProfile(Rows rows, pbf_writer& scoped) {
    pbf_writer profile(scoped, kProfile);
    const auto add_type = [&](ProfileField field, const std::string& name,
                              const std::string& unit) {
      pbf_writer type(profile, field);
      type.add_uint32(kTypeName, strings_.Of(name));
      type.add_uint32(kTypeUnit, strings_.Of(unit));
    };
    const bool is_off_cpu = rows.front().is_off_cpu;
    add_type(kSampleType, is_off_cpu ? "off_cpu" : "samples", is_off_cpu ? "nanoseconds" : "count");
    add_type(kPeriodType, is_off_cpu ? "off_cpu" : "cpu", "nanoseconds");
    profile.add_int64(kPeriod, is_off_cpu ? 1 : load_.shipment.period());
    // Pyroscope takes this protocol too, and keeps only one profile of a series for each time.
    profile.add_fixed64(kTime, load_.shipment.span().start + load_.number * kMillisecond);
    profile.add_uint64(kDuration, load_.shipment.span().duration);
    profile.add_bytes(kProfileId, load_.shipment.IdOf(rows.front(), rows.size()));
    for (const Shipment::Row& row : rows) {
      const Thread& thread = profile_.threads[row.thread];
      const std::array attributes = {AttributeOf("thread.id", Value(int64_t{thread.tid})),
                                     AttributeOf("thread.name", Value(ValidUtf8(thread.name)))};
      const std::array values = {is_off_cpu ? row.nanoseconds : row.count};
      pbf_writer sample(profile, kSample);
      sample.add_uint32(kSampleStack, StackOf(row.stack));
      sample.add_packed_uint32(kSampleAttributes, attributes.begin(), attributes.end());
      sample.add_packed_int64(kSampleValues, values.begin(), values.end());
    }
  }

  uint32_t AttributeOf(const std::string& key, const std::string& value) {
    std::string bytes;
    pbf_writer attribute(bytes);
    attribute.add_uint32(kKey, strings_.Of(key));
    attribute.add_message(kValue, value);
    return attributes_.Of(bytes);
  }

  uint32_t StackOf(StackId stack) {
    std::vector<uint32_t> locations;
    for (const Shipment::Place place : load_.shipment.PlacesOf(stack)) {
      const auto [known, added] = by_place_.try_emplace(place);
      if (added) known->second = LocationOf(place);
      locations.push_back(known->second);
    }
    std::string bytes;
    pbf_writer(bytes).add_packed_uint32(kStackLocations, locations.begin(), locations.end());
    return stacks_.Of(bytes);
  }

  // Addresses are those in the binary, so each mapping starts at zero.
  uint32_t MappingOf(const ModuleIdentity& module) {
    std::string bytes;
    pbf_writer mapping(bytes);
    mapping.add_uint64(kMappingLimit, UINT64_MAX);
    mapping.add_uint32(kMappingPath, strings_.Of(ValidUtf8(module.path)));
    if (module.kind == ModuleKind::kFile && !module.build_id.empty()) {
      const std::array id = {
          AttributeOf("process.executable.build_id.gnu", Value(module.build_id))};
      mapping.add_packed_uint32(kMappingAttributes, id.begin(), id.end());
    }
    return mappings_.Of(bytes);
  }

  uint32_t LocationOf(Shipment::Place place) {
    std::string bytes;
    pbf_writer location(bytes);
    ModuleKind kind = ModuleKind::kUnknown;
    if (const FrameId* id = std::get_if<FrameId>(&place)) {
      const Frame& frame = profile_.frames[*id];
      kind = profile_.KindOf(*id);
      // The addresses of the kernel and of generated code would tell only how memory is laid out.
      if (!IsInterpreted(kind))
        location.add_uint32(kLocationMapping, MappingOf(profile_.modules[frame.module].identity));
      if (kind == ModuleKind::kFile && !frame.Has(Frame::kNoAddress))
        location.add_uint64(kLocationAddress, frame.inside().value);
    }
    for (const PlaceLine& line : LinesOfPlace(profile_, place)) {
      std::string function_bytes;
      pbf_writer function(function_bytes);
      function.add_uint32(kFunctionName, strings_.Of(line.function));
      function.add_uint32(kFunctionFile, strings_.Of(line.file));
      pbf_writer entry(location, kLocationLine);
      entry.add_uint32(kLineFunction, functions_.Of(function_bytes));
      entry.add_uint32(kLineNumber, line.number);
    }
    const std::array type = {AttributeOf("profile.frame.type", Value(FrameTypeOf(kind)))};
    location.add_packed_uint32(kLocationAttributes, type.begin(), type.end());
    return locations_.Of(bytes);
  }

  const Load& load_;
  const Profile& profile_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  EntryTable mappings_;
  EntryTable locations_;
  EntryTable functions_;
  EntryTable strings_;
  EntryTable attributes_;
  EntryTable stacks_;
  absl::flat_hash_map<Shipment::Place, uint32_t> by_place_;
};

Payload Encode(const Load& load) {
  const std::string request = RequestEncoder(load).Encode();
  return {Gzipped(request), request.size()};
}

// What a Status or a partial success holds.
struct Objection {
  std::string message;
  int64_t rejected = 0;
};

Objection ObjectionIn(const HttpAnswer& answer) try {
  using enum protozero::pbf_wire_type;
  if (!answer.content_type.starts_with("application/x-protobuf"))
    return {answer.succeeded() ? "" : answer.body};
  protozero::pbf_reader in(answer.body);
  if (answer.succeeded()) {
    if (!in.next(kPartialSuccess, length_delimited)) return {};
    in = in.get_message();
  }
  Objection objection;
  while (in.next()) {
    if (in.tag() == kMessage && in.wire_type() == length_delimited) {
      objection.message = in.get_string();
    } else if (answer.succeeded() && in.tag() == kRejectedProfiles && in.wire_type() == varint) {
      objection.rejected = in.get_int64();
    } else {
      in.skip();
    }
  }
  return objection;
} catch (const protozero::exception&) {
  return {answer.body};
}

}  // namespace
}  // namespace otlp

const Protocol& OtlpProtocol() {
  static const Protocol kProtocol = {
      .name = "otlp",
      .path = "/v1development/profiles",
      .headers = {"Content-Type: application/x-protobuf", "Content-Encoding: gzip"},
      .encode = otlp::Encode,
      .asks_for_retry =
          [](int status) { return status == 429 || (status >= 502 && status <= 504); },
      .words_of = [](const HttpAnswer& answer) { return otlp::ObjectionIn(answer).message; },
      .is_partial =
          [](const HttpAnswer& answer) { return otlp::ObjectionIn(answer).rejected > 0; }};
  return kProtocol;
}

}  // namespace cairn
