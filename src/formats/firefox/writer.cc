#include <deque>

#include "formats/export.h"
#include "formats/firefox/frames.h"
#include "formats/firefox/meta_writer.h"
#include "formats/firefox/thread_tables.h"
#include "profile/scan.h"

namespace cairn {
namespace firefox {
namespace {

using Unit = ExportedSamples::Unit;

struct Row {
  const EventTable* table;
  size_t index;
};

// The profiler takes tasks with one ID for one task, as before and after an exec.
class UniqueIds {
 public:
  std::string Next(uint32_t id) {
    const int earlier = counts_[id]++;
    return earlier == 0 ? std::to_string(id) : fmt::format("{}.{}", id, earlier);
  }

 private:
  absl::flat_hash_map<uint32_t, int> counts_;
};

class Writer {
 public:
  Writer(const Profile& profile, const ExportedSamples& samples)
      : profile_(profile), samples_(samples), rows_(profile.threads.size()) {
    for (const Module& module : profile.modules) bases_.push_back(BaseOf(module.identity, {}));
    for (const Frame& frame : profile.frames) {
      if (frame.Has(Frame::kFileOffset)) bases_[frame.module] = {};
    }
    UniqueIds pids;
    UniqueIds tids;
    for (const Process& process : profile.processes) pids_.push_back(pids.Next(process.pid));
    for (const Thread& thread : profile.threads) tids_.push_back(tids.Next(thread.tid));
    for (const EventSet& events : profile.events) {
      const EventTable& table =
          &events == &samples.events ? samples.table : markers_.emplace_back(Gather(events));
      for (size_t row = 0; row < table.size(); ++row)
        rows_[table.threads[row]].push_back({&table, row});
    }
  }

  void Write(const Sink& sink) const {
    Json libraries = Json::Array();
    for (const Module& module : profile_.modules) libraries.Push(LibraryOf(module.identity));
    sink(fmt::format(R"({{"meta":{},"libs":{},"pages":[],"counters":[],"threads":[)",
                     MetaOf(profile_, samples_).Dump(), libraries.Dump()));
    // The profiler opens on the first thread.
    std::vector<ThreadId> order;
    for (ThreadId id = 0; id < rows_.size(); ++id) order.push_back(id);
    std::ranges::stable_sort(order, std::greater(), [&](ThreadId id) { return rows_[id].size(); });
    for (const ThreadId id : order) {
      if (id != order.front()) sink(",");
      WriteThread(id, sink);
    }
    sink("]}\n");
  }

 private:
  static double TimeOf(Row row) {
    return Milliseconds(static_cast<double>(row.table->times[row.index]));
  }

  // In nanoseconds; zero if there is no such time.
  static int64_t DurationOf(Row row, std::string_view name) {
    const std::optional<size_t> field = row.table->kind.FindField(name);
    const bool is_time = field && row.table->kind.fields[*field].type == FieldType::kDuration;
    return is_time ? std::max<int64_t>(row.table->values[*field][row.index], 0) : 0;
  }

  std::string SamplesOf(ThreadId id, ThreadTables& tables) const {
    constexpr std::array kWeightTypes = {"samples", "tracing-ms", "bytes"};
    const bool is_time = samples_.unit == Unit::kNanoseconds;
    bool has_cpu = false;
    TableWriter with_cpu{"stack", "time", "weight", "threadCPUDelta"};
    TableWriter without_cpu{"stack", "time", "weight"};
    for (const Row row : rows_[id]) {
      has_cpu |= row.table == &samples_.table && CpuOf(row) != 0;
    }
    for (const Row row : rows_[id]) {
      if (row.table != &samples_.table) continue;
      const int64_t stack = tables.StackRow(row.table->stacks[row.index]);
      const uint64_t weight = samples_.weight_of(row.index);
      const std::string shown = is_time ? fmt::to_string(Milliseconds(static_cast<double>(weight)))
                                        : fmt::to_string(weight);
      if (has_cpu) {
        with_cpu.Add(stack, TimeOf(row), shown, CpuOf(row));
      } else {
        without_cpu.Add(stack, TimeOf(row), shown);
      }
    }
    return (has_cpu ? with_cpu : without_cpu)
        .Text(fmt::format(R"("weightType":"{}",)",
                          kWeightTypes.at(static_cast<size_t>(samples_.unit))));
  }

  static int64_t CpuOf(Row row) {
    return DurationOf(row, row.table->kind.FindField(kCpuField) ? kCpuField : kPeriodField);
  }

  Json ValueOf(FieldType type, int64_t value) const {
    switch (type) {
      case FieldType::kText: return profile_.strings[value];
      case FieldType::kAddress: return Json::Hex(value);
      case FieldType::kDuration:
        return value == INT64_MAX ? Json() : Milliseconds(static_cast<double>(value));
      case FieldType::kThread: return value < 0 ? Json() : profile_.threads[value].tid;
      default: return value;
    }
  }

  std::string MarkersOf(ThreadId id, ThreadTables& tables) const {
    TableWriter markers{"name", "startTime", "endTime", "phase", "category", "data"};
    for (const Row row : rows_[id]) {
      const EventTable& table = *row.table;
      if (&table == &samples_.table) continue;
      Json data = Json::Object({{"type", table.kind.name}});
      for (size_t i = 0; i < table.values.size(); ++i) {
        const Field& field = table.kind.fields[i];
        const std::string key = MarkerKeyOf(field);
        const int64_t value = table.values[i][row.index];
        if (!key.empty() && value != kNoNumber) data.Set(key, ValueOf(field.type, value));
      }
      if (const StackId stack = table.stacks[row.index]; stack >= kFirstStack) {
        data.Set("cause", Json::Object({{"time", TimeOf(row)}, {"stack", tables.StackRow(stack)}}));
      }
      double length = 0;
      for (const char* name : {"duration", "latency", "wait", "ready"}) {
        length += Milliseconds(static_cast<double>(DurationOf(row, name)));
      }
      const std::optional<size_t> name = table.kind.FindField("name");
      const bool is_named = name && table.kind.fields[*name].type == FieldType::kText;
      markers.Add(tables.String(is_named ? profile_.strings[table.values[*name][row.index]]
                                         : table.kind.name),
                  TimeOf(row), length > 0 ? fmt::to_string(TimeOf(row) + length) : "null",
                  length > 0 ? 1 : 0, 0, data.Dump());
    }
    return markers.Text();
  }

  void WriteThread(ThreadId id, const Sink& sink) const {
    const Thread& thread = profile_.threads[id];
    const Process& process = profile_.processes[thread.process];
    const bool is_number = tids_[id].find('.') == std::string::npos;
    sink(fmt::format(
        R"({{"name":{},"processName":{},"pid":"{}","tid":{},"isMainThread":{},"processType":"default",)"
        R"("processStartupTime":0,"processShutdownTime":null,"registerTime":0,"unregisterTime":null,)"
        R"("showMarkersInTimeline":false,"pausedRanges":[],)",
        Quoted(thread.name), Quoted(process.name), pids_[thread.process],
        is_number ? tids_[id] : Quoted(tids_[id]), thread.tid == process.pid));
    ThreadTables tables(profile_, bases_);
    const std::string samples = SamplesOf(id, tables);
    const std::string markers = MarkersOf(id, tables);
    // With the tables first, a file that is cut short can still be read.
    sink(fmt::format(R"({},"samples":{},"markers":{}}})", tables.Text(), samples, markers));
  }

  const Profile& profile_;
  const ExportedSamples& samples_;
  std::deque<EventTable> markers_;
  std::vector<ModuleAddress> bases_;
  std::vector<std::string> pids_;
  std::vector<std::string> tids_;
  std::vector<std::vector<Row>> rows_;  // By ThreadId.
};

}  // namespace
}  // namespace firefox

void WriteFirefoxProfile(const Profile& profile, const ExportedSamples& samples, const Sink& sink) {
  firefox::Writer(profile, samples).Write(sink);
}

}  // namespace cairn
