// Pyroscope's push API: a series of labels for each program, with its samples as a pprof profile.
#include <absl/strings/escaping.h>

#include <protozero/pbf_writer.hpp>

#include "agent/delivery/protocol.h"
#include "formats/pprof/message.h"

namespace cairn {
namespace pyroscope {
namespace {

using protozero::pbf_writer;
using Rows = std::vector<const Shipment::Row*>;

enum PushField : uint8_t {
  kSeries = 1,
  kLabel = 1,
  kRawSample = 2,
  kLabelName = 1,
  kLabelValue = 2,
  kRawProfile = 1,
  kRawId = 2
};

// Past this, the server cuts a stack without a word, and its root is lost.
constexpr size_t kMostLines = 1000;

// `cairn export` labels each sample with its thread, and the server would make a series of each.
class ProfileEncoder {
 public:
  explicit ProfileEncoder(const Load& load) : load_(load) {}

  std::string Encode(const Rows& rows) && {
    const bool is_off_cpu = rows.front()->is_off_cpu;
    const std::string clock = is_off_cpu ? "off_cpu" : "cpu";
    AddType(pprof::kSampleType, "samples", "count");
    AddType(pprof::kSampleType, clock, "nanoseconds");
    AddType(pprof::kPeriodType, clock, "nanoseconds");
    out_.add_int64(pprof::kPeriod, is_off_cpu ? 1 : load_.shipment.period());
    // The server takes two profiles of one series and time for copies, and keeps one of them.
    out_.add_uint64(pprof::kTimeNanos, load_.shipment.span().start + load_.number * kMillisecond);
    out_.add_uint64(pprof::kDurationNanos, load_.shipment.span().duration);
    std::map<StackId, std::array<int64_t, 2>> sums;
    for (const Shipment::Row* row : rows) {
      sums[row->stack][0] += row->count;
      sums[row->stack][1] += row->nanoseconds;
    }
    for (const auto& [stack, values] : sums) {
      std::vector<uint64_t> locations;
      for (const Shipment::Place place : load_.shipment.PlacesOf(stack, kMostLines))
        locations.push_back(LocationOf(place));
      pbf_writer sample(out_, pprof::kSample);
      sample.add_packed_uint64(pprof::kSampleLocations, locations.begin(), locations.end());
      sample.add_packed_int64(pprof::kSampleValues, values.begin(), values.end());
    }
    AddMapping();
    AddWithIds(pprof::kLocation, locations_);
    AddWithIds(pprof::kFunction, functions_);
    for (const std::string& text : strings_.entries()) out_.add_string(pprof::kString, text);
    return std::move(bytes_);
  }

 private:
  void AddType(pprof::ProfileField field, const std::string& name, const std::string& unit) {
    pbf_writer type(out_, field);
    type.add_uint64(pprof::kTypeName, strings_.Of(name));
    type.add_uint64(pprof::kTypeUnit, strings_.Of(unit));
  }

  // All locations share one, which says that they need no further naming.
  void AddMapping() {
    pbf_writer mapping(out_, pprof::kMapping);
    mapping.add_uint64(pprof::kId, 1);
    mapping.add_bool(pprof::kMappingHasFunctions, true);
  }

  uint32_t FunctionOf(const PlaceLine& line) {
    std::string bytes;
    pbf_writer function(bytes);
    function.add_uint64(pprof::kFunctionName, strings_.Of(line.function));
    function.add_uint64(pprof::kFunctionFile, strings_.Of(line.file));
    return functions_.Of(bytes);
  }

  // They have no address, so frames that differ only in that are one.
  uint32_t LocationOf(Shipment::Place place) {
    const auto [known, added] = by_place_.try_emplace(place);
    if (!added) return known->second;
    std::string bytes;
    pbf_writer location(bytes);
    location.add_uint64(pprof::kLocationMapping, 1);
    for (const PlaceLine& line : LinesOfPlace(load_.shipment.profile(), place)) {
      pbf_writer entry(location, pprof::kLocationLine);
      entry.add_uint64(pprof::kLineFunction, FunctionOf(line));
      entry.add_uint64(pprof::kLineNumber, line.number);
    }
    return known->second = locations_.Of(bytes);
  }

  void AddWithIds(pprof::ProfileField field, const EntryTable& table) {
    for (size_t id = 1; id < table.entries().size(); ++id) {
      std::string entry;
      pbf_writer(entry).add_uint64(pprof::kId, id);
      out_.add_message(field, entry + table.entries()[id]);
    }
  }

  const Load& load_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  EntryTable strings_;
  EntryTable functions_;
  EntryTable locations_;
  absl::flat_hash_map<Shipment::Place, uint32_t> by_place_;
};

std::string AsUuid(const std::string& id) {
  std::string text = absl::BytesToHexString(id);
  for (const size_t place : {20, 16, 12, 8}) text.insert(place, "-");
  return text;
}

Payload Encode(const Load& load) {
  using Labels = std::map<std::string, std::string>;
  std::map<Labels, Rows> all_series;
  Rows* rows = nullptr;
  for (const Shipment::Row& row : load.rows) {
    if (rows == nullptr || rows->back()->process != row.process ||
        rows->back()->is_off_cpu != row.is_off_cpu) {
      Labels labels = LabelsFor(load, row.process, ServerOptions::Kind::kPyroscope);
      labels["__name__"] = row.is_off_cpu ? "off_cpu" : "process_cpu";
      rows = &all_series[std::move(labels)];
    }
    rows->push_back(&row);
  }
  Payload payload;
  pbf_writer request(payload.body);
  for (const auto& [labels, its_rows] : all_series) {
    pbf_writer series(request, kSeries);
    for (const auto& [name, value] : labels) {
      pbf_writer label(series, kLabel);
      label.add_string(kLabelName, name);
      label.add_string(kLabelValue, value);
      payload.unpacked_bytes += name.size() + value.size();
    }
    const std::string profile = ProfileEncoder(load).Encode(its_rows);
    payload.unpacked_bytes += profile.size();
    pbf_writer sample(series, kRawSample);
    sample.add_bytes(kRawProfile, Gzipped(profile));
    sample.add_string(kRawId, AsUuid(load.shipment.IdOf(*its_rows.front(), its_rows.size())));
  }
  return payload;
}

}  // namespace
}  // namespace pyroscope

const Protocol& PyroscopeProtocol() {
  static const Protocol kProtocol = {
      .name = "pyroscope",
      .path = "/push.v1.PusherService/Push",
      .headers = {"Content-Type: application/proto"},
      .encode = pyroscope::Encode,
      .asks_for_retry =
          [](int status) {
            return status == 408 || status == 429 || (status >= 500 && status != 501);
          },
      .words_of = [](const HttpAnswer& answer) { return answer.body; },
      .is_partial = [](const HttpAnswer&) { return false; }};
  return kProtocol;
}

}  // namespace cairn
