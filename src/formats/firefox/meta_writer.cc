#include "formats/firefox/meta_writer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "formats/firefox/categories.h"
#include "profile/facts.h"

namespace cairn::firefox {
namespace {

Json ArrayOf(std::initializer_list<std::string_view> texts) {
  Json array = Json::Array();
  for (const std::string_view text : texts) array.Push(text);
  return array;
}

std::string_view FormatOf(FieldType type) {
  switch (type) {
    case FieldType::kNumber: return "integer";
    case FieldType::kDuration: return "duration";
    case FieldType::kBytes: return "bytes";
    case FieldType::kThread: return "tid";
    default: return "string";
  }
}

Json SchemaOf(const EventKind& kind) {
  Json fields = Json::Array();
  for (const Field& field : kind.fields) {
    const std::string key = MarkerKeyOf(field);
    if (key.empty()) continue;
    fields.Push(Json::Object({{"key", key},
                              {"label", field.name},
                              {"format", FormatOf(field.type)},
                              {"searchable", true}}));
  }
  return Json::Object({{"name", kind.name},
                       {"display", ArrayOf({"marker-chart", "marker-table"})},
                       {"fields", fields}});
}

double IntervalOf(const EventTable& samples) {
  for (const std::string_view name : {kPeriodField, kCpuField}) {
    const std::optional<size_t> field = samples.kind.FindField(name);
    if (samples.kind.name != kProfileEvent || !field ||
        samples.kind.fields[*field].type != FieldType::kDuration)
      continue;
    std::vector<int64_t> times;
    for (size_t row = 0; row < samples.size(); ++row) {
      if (samples.values[*field][row] > 0) times.push_back(samples.values[*field][row]);
    }
    if (times.empty()) continue;
    const auto median = times.begin() + std::ssize(times) / 2;
    std::ranges::nth_element(times, median);
    return Milliseconds(static_cast<double>(*median));
  }
  return 1;
}

// The first 16 bytes of an ELF build ID, read as a GUID, and an age of zero.
std::string BreakpadIdOf(std::string id) {
  constexpr std::array kOrder = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
  id.resize(2 * kOrder.size(), '0');
  std::string guid;
  for (const size_t byte : kOrder) guid += id.substr(2 * byte, 2);
  return guid + '0';
}

}  // namespace

std::string MarkerKeyOf(const Field& field) {
  if (field.type == FieldType::kStack) return "";
  const bool taken = field.name == "type" || field.name == "cause" || field.name == "stack";
  return taken ? "arg_" + field.name : field.name;
}

Json MetaOf(const Profile& profile, const ExportedSamples& samples) {
  constexpr int kGeckoVersion = 24;
  constexpr int kProcessedVersion = 55;
  Json categories = Json::Array();
  for (const auto& [name, color] : kCategories) {
    categories.Push(
        Json::Object({{"name", name}, {"color", color}, {"subcategories", ArrayOf({"Other"})}}));
  }
  Json schemas = Json::Array();
  for (const EventSet& events : profile.events) {
    if (&events != &samples.events) schemas.Push(SchemaOf(events.kind));
  }
  const std::string_view command = facts::Text(profile, facts::kCommand);
  return Json::Object(
      {{"version", kGeckoVersion},
       {"preprocessedProfileVersion", kProcessedVersion},
       {"product", command.empty() ? "Cairn" : command},
       {"oscpu", facts::Text(profile, facts::kMachine)},
       {"importedFrom", "Cairn"},
       {"processType", 0},
       {"stackwalk", 1},
       {"symbolicated", true},
       {"usesOnlyOneStackType", true},
       {"sourceCodeIsNotOnSearchfox", true},
       {"interval", IntervalOf(samples.table)},
       {"startTime", 0},
       {"profilingStartTime", 0},
       // The profiler's ranges leave out their end.
       {"profilingEndTime", Milliseconds(static_cast<double>(profile.Duration() + kMicrosecond))},
       {"sampleUnits",
        Json::Object({{"time", "ms"}, {"eventDelay", "ms"}, {"threadCPUDelta", "ns"}})},
       {"categories", categories},
       {"markerSchema", schemas}});
}

Json LibraryOf(const ModuleIdentity& module) {
  // A PDB's identity is a GUID and an age. Only an age of 16 or more gives it an even length.
  const std::string name(module.FileName());
  const bool has_pdb =
      module.build_id.size() % 2 == 1 ||
      std::ranges::any_of(std::array{".dll", ".exe", ".sys"}, [&](const char* ending) {
        return absl::EndsWithIgnoreCase(name, ending);
      });
  const std::string id = module.path == "[kernel]" ? "" : module.build_id;
  const std::string debug_name = has_pdb ? name.substr(0, name.rfind('.')) + ".pdb" : name;
  return Json::Object({{"name", name},
                       {"path", module.path},
                       {"debugName", debug_name},
                       {"debugPath", has_pdb ? debug_name : module.path},
                       {"breakpadId", absl::AsciiStrToUpper(has_pdb ? id : BreakpadIdOf(id))},
                       {"codeId", has_pdb || id.empty() ? Json() : Json(id)},
                       {"arch", Json()}});
}

}  // namespace cairn::firefox
