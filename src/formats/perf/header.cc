#include "formats/perf/header.h"

#include <absl/strings/escaping.h>

#include <bit>

#include "formats/input.h"
#include "formats/perf/record_types.h"

namespace cairn::perf {
namespace {

enum Feature : uint8_t {
  kTracingFeature = 1,
  kBuildIdFeature = 2,
  kHostFeature = 3,
  kReleaseFeature = 4,
  kArchitectureFeature = 6,
  kCommandFeature = 11,
  kEventNamesFeature = 12,
  kFolderFeature = 24,
  kClockFeature = 29,
};

struct Section {
  uint64_t offset;
  uint64_t size;

  bool Fits(Bytes file) const { return offset <= file.size() && size <= file.size() - offset; }
  ByteReader In(Bytes file, const char* what) const {
    ByteReader in(file, what);
    in.Seek(offset);
    return in.Slice(size);
  }
};

std::string UpToZero(Bytes bytes) {
  return std::string(AsText(bytes).substr(0, AsText(bytes).find('\0')));
}

std::string ReadText(ByteReader& in) { return UpToZero(in.Take(in.Read<uint32_t>())); }

}  // namespace

Header::Header(Bytes file) {
  constexpr uint64_t kPipeHeaderBytes = 16;
  ByteReader in(file, "the header");
  if (!AsText(in.Take(sizeof(uint64_t))).starts_with("PERF")) {
    Fail(
        "the magic number at offset 0 is that of a big-endian machine; "
        "give Cairn the output of `perf script` instead");
  }
  const auto size = in.Read<uint64_t>();
  records_start = kPipeHeaderBytes;
  records_end = file.size();
  if (size == kPipeHeaderBytes) return;
  const auto entry_bytes = in.Read<uint64_t>();
  const auto [attributes, records, types] = in.Read<std::array<Section, 3>>();
  if (entry_bytes < PERF_ATTR_SIZE_VER0 + sizeof(Section)) {
    Fail("the size of an event's description, at offset 16, is {}: too small", entry_bytes);
  }
  uint64_t id_bytes = 0;
  for (ByteReader list = attributes.In(file, "the list of events"); !list.done();) {
    const Bytes described = list.Take(entry_bytes - sizeof(Section));
    const auto ids = list.Read<Section>();
    AddEvent(described, ids.In(file, "an event's IDs").Take(ids.size));
    if ((id_bytes += ids.size) > file.size()) list.Reject("the events' IDs overlap");
  }
  // perf writes the size and the features last, so a recorder that was killed leaves neither.
  cut_short = records.size == 0 || !records.Fits(file);
  records_start = std::min<uint64_t>(records.offset, file.size());
  if (cut_short) return;
  records_end = records.offset + records.size;
  if (size > in.offset()) ReadFeatures(file, in);
}

void Header::AddEvent(Bytes attributes, Bytes ids) {
  if (events.size() == kMaxEventKinds)
    Fail("it has more than the limit of {} events", kMaxEventKinds);
  perf_event_attr& copy = events.emplace_back().attributes;
  std::memcpy(&copy, attributes.data(), std::min(attributes.size(), sizeof copy));
  for (ByteReader in(ids, "an event's IDs"); in.remaining() >= sizeof(uint64_t);) {
    event_by_id_[in.Read<uint64_t>()] = events.size() - 1;
  }
}

void Header::ReadFeatures(Bytes file, ByteReader flags) {
  ByteReader table(file, "the list of features");
  table.Seek(records_end);
  for (auto rest = flags.Read<uint64_t>(); rest != 0; rest &= rest - 1) {
    const bool listed = table.remaining() >= sizeof(Section);
    const auto section = listed ? table.Read<Section>() : Section{};
    if (!listed || !section.Fits(file)) {
      cut_short = true;
    } else if (section.size != 0) {
      ReadFeature(std::countr_zero(rest), section.In(file, "a feature section"));
    }
  }
}

void Header::ReadFeature(uint64_t feature, ByteReader in) {
  switch (feature) {
    case kTracingFeature: tracepoints.merge(ReadTracingData(in)); break;
    case kHostFeature: host = ReadText(in); break;
    case kClockFeature: {
      const auto [version, clock] = in.Read<std::array<uint32_t, 2>>();
      if (version != 1) break;
      const auto [date, time] = in.Read<std::array<uint64_t, 2>>();
      clock_to_date = date - time;
      break;
    }
    case kReleaseFeature: kernel_release = ReadText(in); break;
    case kArchitectureFeature: architecture = ReadText(in); break;
    case kEventNamesFeature: ReadEventNames(in); break;
    case kBuildIdFeature:
      while (!in.done()) ReadBuildId(in.Take(ByteReader(in).Read<perf_event_header>().size));
      break;
    case kCommandFeature:
      command.clear();
      for (auto count = in.Read<uint32_t>(); count > 0; --count) {
        command += (command.empty() ? "" : " ") + ReadText(in);
      }
      break;
    case kFolderFeature: has_other_files = true; break;
    default: break;
  }
}

void Header::ReadEventNames(ByteReader in) {
  const auto [count, attribute_bytes] = in.Read<std::array<uint32_t, 2>>();
  for (size_t index = 0; index < count; ++index) {
    in.Take(attribute_bytes);
    const auto ids = in.Read<uint32_t>();
    std::string name = ReadText(in);
    ByteReader list = in.Slice(ids * sizeof(uint64_t));
    const size_t event = ids != 0 ? EventWithId(list.Read<uint64_t>()).value_or(index) : index;
    if (event < events.size()) events[event].name = std::move(name);
  }
}

void Header::ReadBuildId(Bytes record) {
  constexpr uint16_t kHasSize = 1 << 15;
  constexpr size_t kLongest = 20;
  ByteReader in = BodyOf(record);
  in.Take(sizeof(uint32_t));
  Bytes id = in.Take(kLongest);
  const auto size = static_cast<uint8_t>(in.Read<uint32_t>());
  if ((HeaderOf(record).misc & kHasSize) != 0) {
    id = id.first(std::min<size_t>(size, kLongest));
  } else {
    while (AsText(id).ends_with(std::string_view("\0\0\0\0", 4))) id = id.first(id.size() - 4);
  }
  build_ids[UpToZero(in.Take(in.remaining()))] = absl::BytesToHexString(std::string(AsText(id)));
}

bool Header::Take(Bytes record, Bytes extra) {
  constexpr uint64_t kUpdatesName = 2;
  ByteReader in = BodyOf(record);
  switch (HeaderOf(record).type) {
    case kAttributes: {
      const auto [type, size] = ByteReader(in).Read<std::array<uint32_t, 2>>();
      const Bytes attributes = in.Take(std::max<uint32_t>(size, PERF_ATTR_SIZE_VER0));
      AddEvent(attributes, in.Take(in.remaining()));
      return true;
    }
    case kTracingData: ReadFeature(kTracingFeature, {extra, "the tracing data"}); return true;
    case kBuildId: ReadBuildId(record); return true;
    case kFeature: {
      const auto feature = in.Read<uint64_t>();
      if (!in.done()) ReadFeature(feature, in);
      return true;
    }
    case kEventUpdate: {
      const auto [what, id] = in.Read<std::array<uint64_t, 2>>();
      const std::optional<size_t> event = EventWithId(id);
      if (event && what == kUpdatesName) events[*event].name = UpToZero(in.Take(in.remaining()));
      return true;
    }
    default: return false;
  }
}

std::optional<size_t> Header::EventWithId(uint64_t id) const {
  const auto found = event_by_id_.find(id);
  return found != event_by_id_.end() ? std::optional(found->second) : std::nullopt;
}

// All events of a file have their ID in the same place.
std::optional<size_t> Header::EventOf(Bytes record) const {
  if (events.empty()) return std::nullopt;
  const perf_event_attr& first = events.front().attributes;
  const bool is_sample = HeaderOf(record).type == PERF_RECORD_SAMPLE;
  const bool has_id = (first.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) != 0 &&
                      (is_sample || first.sample_id_all != 0);
  if (events.size() == 1 || !has_id || event_by_id_.empty()) return 0;
  const uint64_t others =
      is_sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
                : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
  const bool at_edge = (first.sample_type & PERF_SAMPLE_IDENTIFIER) != 0;
  const size_t distance =
      (1 + (at_edge ? 0 : std::popcount(first.sample_type & others))) * sizeof(uint64_t);
  ByteReader in(record, "its event's ID");
  in.Seek(is_sample ? distance : record.size() - distance);
  const auto id = in.Read<uint64_t>();
  const std::optional<size_t> event = EventWithId(id);
  // The records that perf makes up have no ID.
  return event || (is_sample && id != 0) ? event : 0;
}

}  // namespace cairn::perf
