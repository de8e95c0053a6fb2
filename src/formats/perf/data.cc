#include "formats/perf/data.h"

#include "formats/perf/local_names.h"
#include "formats/perf/record_stream.h"
#include "formats/perf/record_types.h"
#include "formats/perf/samples.h"
#include "profile/facts.h"

namespace cairn {
namespace perf {
namespace {

// Null if Cairn cannot walk its stacks.
const Architecture* ArchitectureNamed(std::string_view name) {
  if (name.empty()) return &HostArchitecture();
  if (name == "aarch64" || name == "arm64") return ArchitectureOf(Machine::kArm64);
  return name == "x86_64" ? ArchitectureOf(Machine::kAmd64) : nullptr;
}

IngestOptions OptionsFor(const Header& header, const SearchPaths& paths) {
  IngestOptions options;
  options.search_paths = paths;
  options.search_paths.from_other_machine = !LocalNames::RanHere(header);
  if (const Architecture* recorded = ArchitectureNamed(header.architecture)) {
    options.architecture = recorded;
  }
  return options;
}

// Takes the kernel's records in time order.
class Replay {
 public:
  Replay(const Header& header, const SearchPaths& paths, ProfileBuilder& builder)
      : header_(header),
        ingest_(builder, OptionsFor(header, paths)),
        samples_(header, ArchitectureNamed(header.architecture), ingest_),
        local_names_(header, ingest_) {
    const auto vdso = LocalNames::RanHere(header) ? ElfImage::OwnVdso() : nullptr;
    if (vdso) own_vdso_ = vdso->build_id();
  }

  void Add(Bytes record, size_t event) {
    const PerfRecordReader& reader = samples_.ReaderOf(event);
    const perf_event_header header = HeaderOf(record);
    switch (header.type) {
      case PERF_RECORD_SAMPLE: return samples_.AddSample(record, event);
      case kDeferredChain: return samples_.AddDeferredChain(record, event);
      case PERF_RECORD_LOST:
      case PERF_RECORD_LOST_SAMPLES: return samples_.AddLoss(record, event);
      case PERF_RECORD_MMAP:
      case PERF_RECORD_MMAP2: return AddMapping(record, reader);
      case PERF_RECORD_COMM:
        if ((header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0)
          samples_.Settle(reader.TaskOf(record).tid);
        break;
      case PERF_RECORD_EXIT: samples_.Settle(reader.TaskOf(record).tid); break;
      default: break;
    }
    reader.ForwardTaskRecord(record, ingest_);
  }

  void Finish() {
    samples_.Finish();
    if (const Nanoseconds start = samples_.start().value_or(0);
        start != 0 && header_.clock_to_date) {
      NoteDate(ingest_.builder(), start + *header_.clock_to_date);
    }
    local_names_.Apply();
    ingest_.Finish();
  }

 private:
  void AddMapping(Bytes record, const PerfRecordReader& reader) {
    std::optional<MapRecord> map = reader.MappingOf(record);
    if (!map) return local_names_.AddKernelMapping(record);
    if (map->build_id.empty()) {
      const auto listed = header_.build_ids.find(map->path);
      if (listed != header_.build_ids.end()) map->build_id = listed->second;
    }
    if (map->build_id.empty() && map->path == "[vdso]" && map->range.start.value > UINT32_MAX) {
      map->build_id = own_vdso_;
    }
    ingest_.Add(*map);
    local_names_.AddUserMapping(*map);
  }

  const Header& header_;
  Ingest ingest_;
  Samples samples_;
  LocalNames local_names_;
  std::string own_vdso_;
};

}  // namespace
}  // namespace perf

bool IsPerfData(Bytes start) {
  const std::string_view magic = AsText(start).substr(0, sizeof(uint64_t));
  return magic == "PERFILE2" || magic == "2ELIFREP" || magic == "PERFFILE";
}

void ReadPerfData(const Input& input, ProfileBuilder& builder) {
  ReadPerfFiles(input, {}, builder);
}

void ReadPerfFiles(const Input& input, std::span<const Input> others, ProfileBuilder& builder) {
  perf::Header header(input.bytes);
  if (header.has_other_files && others.empty()) {
    Fail(
        "its samples are in data.0, data.1 and so on, as `perf record --threads` leaves them; "
        "name the folder that holds them all");
  }
  // In the pipe form, the header is known only once the first records have been read.
  std::optional<perf::Replay> replay;
  const auto started = [&]() -> perf::Replay& {
    return replay ? *replay : replay.emplace(header, input.paths, builder);
  };
  perf::RecordStream stream(input, others, header,
                            [&](Bytes record, size_t event) { started().Add(record, event); });
  stream.Run();
  input.Release();
  started().Finish();
  if (!header.command.empty()) builder.SetFact(facts::kCommand, header.command);
  if (!header.host.empty()) builder.SetFact(facts::kHost, header.host);
  if (!header.kernel_release.empty()) builder.SetFact(facts::kKernel, header.kernel_release);
  if (!header.architecture.empty()) {
    builder.SetFact(facts::kMachine,
                    fmt::format("Linux {} {}", header.kernel_release, header.architecture));
  }
  if (header.cut_short || stream.cut_short_at()) {
    WarnCutShort(builder, stream.cut_short_at().value_or(input.bytes.size()));
  }
  WarnSkipped(builder, stream.skipped(), "unknown record");
}

}  // namespace cairn
