#include <protozero/pbf_writer.hpp>
#include <ranges>

#include "base/text.h"
#include "formats/export.h"
#include "formats/foreign_frames.h"
#include "formats/input.h"
#include "formats/pprof/message.h"
#include "profile/default_weight.h"
#include "profile/facts.h"
#include "symbols/debug_files.h"

namespace cairn {
namespace pprof {
namespace {

using protozero::pbf_writer;
using Unit = ExportedSamples::Unit;

struct SampleType {
  std::string name;
  std::string_view unit;
  std::function<int64_t(size_t row)> value_of;
};

// The count, the times and bytes of the events, and last, as pprof's default, the chosen weight.
std::vector<SampleType> TypesOf(const ExportedSamples& samples) {
  const EventTable& table = samples.table;
  const auto values = [](const Column<int64_t>* column) {
    return [column](size_t row) {
      return column == nullptr ? 1 : std::max<int64_t>((*column)[row], 0);
    };
  };
  std::vector<SampleType> types = {{table.kind.name == kProfileEvent ? "samples" : table.kind.name,
                                    "count", values(table.FindValues(kCountField))}};
  for (size_t i = 0; i < table.values.size(); ++i) {
    const auto& [field, type] = table.kind.fields[i];
    const bool is_time = type == FieldType::kDuration;
    const std::string name = is_time && field == kPeriodField ? std::string(kCpuField) : field;
    if (name == samples.weight_name) continue;
    if (name == kCpuField || name == kWallField || name == "wait" || name == "ready" ||
        name == kBytesField) {
      types.push_back({name, is_time ? "nanoseconds" : "bytes", values(&table.values[i])});
    }
  }
  if (samples.weight_name != kCountField) {
    constexpr std::array kUnits = {"count", "nanoseconds", "bytes"};
    types.push_back(
        {samples.weight_name, kUnits.at(static_cast<size_t>(samples.unit)), samples.weight_of});
  }
  return types;
}

// The locations before this one are the markers.
constexpr uint64_t kFirstPlace = 3;

// A mapping's ID is that of its module, plus one.
class Writer {
 public:
  explicit Writer(const Profile& profile) : profile_(profile) { String(""); }

  std::string Write(const ExportedSamples& samples) && {
    const std::vector<SampleType> types = TypesOf(samples);
    for (const SampleType& type : types) {
      pbf_writer message(out_, kSampleType);
      message.add_uint64(kTypeName, String(type.name));
      message.add_uint64(kTypeUnit, String(type.unit));
    }
    const bool by_count = samples.weight_name == kCountField;
    out_.add_uint64(kDefaultSampleType, String((by_count ? types.front() : types.back()).name));
    if (const size_t rows = samples.table.size(); rows != 0) {
      program_ = profile_.processes[profile_.threads[samples.table.threads[rows / 2]].process].name;
    }
    WriteSamples(samples.table, types);
    WriteLocations();
    WritePeriod(samples.table, types);
    if (const std::optional<uint64_t> started = facts::Number(profile_, facts::kStarted)) {
      out_.add_uint64(kTimeNanos, *started);
    }
    out_.add_uint64(kDurationNanos, profile_.Duration());
    if (const std::string_view command = facts::Text(profile_, facts::kCommand); !command.empty()) {
      out_.add_uint64(kComment, String(command));
    }
    for (const std::string& text : strings_) out_.add_string(kString, text);
    return std::move(bytes_);
  }

 private:
  uint64_t String(std::string_view text) {
    const auto [entry, added] = string_ids_.try_emplace(std::string(text), strings_.size());
    if (added) strings_.push_back(ValidUtf8(text));
    return entry->second;
  }

  // The CPU or wall time that a sample stands for, on average. Other events are each counted.
  void WritePeriod(const EventTable& table, const std::vector<SampleType>& types) {
    auto clock = std::ranges::find(types, kCpuField, &SampleType::name);
    if (clock == types.end()) clock = std::ranges::find(types, kWallField, &SampleType::name);
    const bool is_timed = table.kind.name == kProfileEvent && clock != types.end();
    const SampleType& type = is_timed ? *clock : types.front();
    double total = 0;
    double count = 0;
    for (size_t row = 0; row < table.size(); ++row) {
      total += static_cast<double>(type.value_of(row));
      count += static_cast<double>(types.front().value_of(row));
    }
    out_.add_int64(kPeriod, RoundedValue(count > 0 ? total / count : 1));
    pbf_writer message(out_, kPeriodType);
    message.add_uint64(kTypeName, String(type.name));
    message.add_uint64(kTypeUnit, String(type.unit));
  }

  void WriteSamples(const EventTable& table, const std::vector<SampleType>& types) {
    std::map<std::pair<ThreadId, StackId>, std::vector<int64_t>> sums;
    for (size_t row = 0; row < table.size(); ++row) {
      std::vector<int64_t>& sum = sums[{table.threads[row], table.stacks[row]}];
      sum.resize(types.size());
      for (size_t i = 0; i < types.size(); ++i) sum[i] += types[i].value_of(row);
    }
    for (const auto& [key, values] : sums) {
      const std::vector<uint64_t> locations = LocationsOf(key.second);
      pbf_writer sample(out_, kSample);
      sample.add_packed_uint64(kSampleLocations, locations.begin(), locations.end());
      sample.add_packed_int64(kSampleValues, values.begin(), values.end());
      const auto label = [&](std::string_view name, LabelField field, uint64_t value) {
        pbf_writer message(sample, kSampleLabel);
        message.add_uint64(kLabelKey, String(name));
        message.add_uint64(field, value);
      };
      const Thread& thread = profile_.threads[key.first];
      label("process", kLabelText, String(profile_.processes[thread.process].name));
      label("thread", kLabelText, String(thread.name));
      label("pid", kLabelNumber, profile_.processes[thread.process].pid);
      label("tid", kLabelNumber, thread.tid);
    }
  }

  std::vector<uint64_t> LocationsOf(StackId stack) {
    std::vector<uint64_t> locations;
    std::vector<FrameId> place;
    for (; stack >= kFirstStack; stack = profile_.stacks[stack].caller) {
      const auto [caller, frame] = profile_.stacks[stack];
      place.push_back(frame);
      // Formats without addresses give an inlined call a frame of its own.
      const std::span<const Line> lines = profile_.LinesOf(frame);
      if (caller >= kFirstStack && !lines.empty() && lines.front().inlined) continue;
      locations.push_back(places_.try_emplace(place, kFirstPlace + places_.size()).first->second);
      place.clear();
    }
    const bool broken = IsBroken(static_cast<StackEnd>(stack));
    if (broken || locations.empty()) {
      locations.push_back(broken ? 1 : 2);
      markers_.emplace(locations.back(), broken ? kBrokenMarker : kNoStackMarker);
    }
    return locations;
  }

  void AddLine(pbf_writer& location, const std::string& name, StringId file, uint32_t number) {
    pbf_writer line(location, kLocationLine);
    line.add_uint64(kLineFunction, functions_
                                       .try_emplace({String(name), String(profile_.strings[file])},
                                                    functions_.size() + 1)
                                       .first->second);
    line.add_uint64(kLineNumber, number);
  }

  // Modules get ranges of their own in one made-up address space.
  uint64_t BiasOf(ModuleId module) const {
    constexpr int kModuleBits = 36;
    const ModuleKind kind = profile_.modules[module].identity.kind;
    return kind == ModuleKind::kFile || kind == ModuleKind::kVdso
               ? (module + uint64_t{1}) << kModuleBits
               : 0;
  }

  void WriteLocations() {
    const auto labels = static_cast<ModuleId>(profile_.modules.size());
    std::map<ModuleId, Extent> extents;
    for (const auto& [place, id] : places_) {
      const Frame& frame = profile_.frames[place.back()];
      const ModuleId module = frame.Has(Frame::kLabel) ? labels : frame.module;
      Extent& extent = extents[module];
      pbf_writer location(out_, kLocation);
      location.add_uint64(kId, id);
      location.add_uint64(kLocationMapping, module + uint64_t{1});
      if (!frame.Has(Frame::kNoAddress) && module != labels) {
        location.add_uint64(kLocationAddress, BiasOf(module) + frame.inside().value);
        extent = {std::min(extent.first, frame.inside()), std::max(extent.last, frame.inside()),
                  frame.Has(Frame::kFileOffset)};
      }
      for (const FrameId part : place) {
        for (const Line& line : std::views::reverse(profile_.LinesOf(part))) {
          AddLine(location, profile_.NameOf(line.function), line.file, line.number);
        }
      }
    }
    for (const auto& [id, name] : markers_) {
      pbf_writer location(out_, kLocation);
      location.add_uint64(kId, id);
      AddLine(location, std::string(name), 0, 0);
    }
    // pprof takes the first mapping for the program.
    std::vector<std::pair<ModuleId, Extent>> mappings(extents.begin(), extents.end());
    std::ranges::stable_partition(mappings, [&](const auto& mapping) {
      return mapping.first != labels &&
             profile_.modules[mapping.first].identity.FileName() == program_;
    });
    for (const auto& [module, extent] : mappings) WriteMapping(module, extent);
    for (const auto& [texts, id] : functions_) {
      // A name without a symbol is one that pprof leaves as it is.
      pbf_writer function(out_, kFunction);
      function.add_uint64(kId, id);
      function.add_uint64(kFunctionName, texts.first);
      function.add_uint64(kFunctionFile, texts.second);
    }
  }

  struct Extent {
    ModuleAddress first{UINT64_MAX};
    ModuleAddress last;
    bool in_file_offsets = false;
  };

  void WriteMapping(ModuleId module, Extent extent) {
    const bool is_real = module < profile_.modules.size();
    const ModuleIdentity identity = is_real ? profile_.modules[module].identity
                                            : ModuleIdentity{.path = std::string(kLabelsPath)};
    pbf_writer mapping(out_, kMapping);
    mapping.add_uint64(kId, module + uint64_t{1});
    if (extent.first <= extent.last) {
      // With the true offset of the code, pprof can also disassemble it.
      const auto image =
          BiasOf(module) != 0 && !extent.in_file_offsets ? FindBinary(identity, {}) : nullptr;
      const Segment* code = image ? image->SegmentAt(extent.first) : nullptr;
      const uint64_t start =
          (code != nullptr ? code->range.start : extent.first).value / kPageBytes * kPageBytes;
      const ModuleAddress end =
          code != nullptr ? std::max(code->range.end, extent.last + 1) : extent.last + 1;
      mapping.add_uint64(kMappingStart, BiasOf(module) + start);
      mapping.add_uint64(kMappingLimit, BiasOf(module) + end.value);
      mapping.add_uint64(kMappingOffset,
                         code != nullptr ? code->offset.value / kPageBytes * kPageBytes : start);
    }
    mapping.add_uint64(kMappingPath, String(identity.path));
    if (IsInterpreted(identity.kind)) {
      // Its path cannot mark a file of source, since other tools use those too.
      mapping.add_uint64(kMappingBuildId, String(std::string(LanguageOf(identity.kind).name)));
    } else if (identity.kind != ModuleKind::kKernel || identity.path != "[kernel]") {
      mapping.add_uint64(kMappingBuildId, String(identity.build_id));
    }
    for (const MappingField field :
         {kMappingHasFunctions, kMappingHasFiles, kMappingHasLines, kMappingHasInlinedCalls}) {
      mapping.add_bool(field, true);
    }
  }

  const Profile& profile_;
  std::string_view program_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  std::map<std::vector<FrameId>, uint64_t> places_;  // The locations, by their frames.
  std::map<uint64_t, std::string_view> markers_;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> functions_;  // By name and file.
  std::vector<std::string> strings_;
  absl::flat_hash_map<std::string, uint64_t> string_ids_;
};

}  // namespace
}  // namespace pprof

void WritePprof(const Profile& profile, const ExportedSamples& samples, const Sink& sink) {
  WriteGzipped([&](const Sink& plain) { plain(pprof::Writer(profile).Write(samples)); }, sink);
}

}  // namespace cairn
