#pragma once

#include <absl/container/flat_hash_map.h>
#include <linux/perf_event.h>

#include <deque>
#include <map>
#include <string>

#include "ingest/tracepoint_field.h"

namespace cairn::perf {

struct EventDescription {
  perf_event_attr attributes{};
  std::string name;  // Empty if the file gives none.
};

struct TracepointFormat {
  std::string name;
  std::vector<TracepointField> fields;
};

// What a perf.data file says about its events and its machine. The file form has it before and
// after the records; the pipe form has it in records of its own. Damage throws an Error.
class Header {
 public:
  explicit Header(Bytes file);

  // False if the record says nothing of this kind. `extra` is the data that follows it.
  bool Take(Bytes record, Bytes extra);
  // The index of the event that a record of the kernel's belongs to, if that is known.
  std::optional<size_t> EventOf(Bytes record) const;
  std::optional<size_t> EventWithId(uint64_t id) const;

  size_t records_start = 0;
  size_t records_end = 0;
  bool cut_short = false;
  bool has_other_files = false;  // `perf record --threads` leaves the samples in those.
  std::deque<EventDescription> events;
  std::map<uint64_t, TracepointFormat> tracepoints;         // By perf_event_attr::config.
  absl::flat_hash_map<std::string, std::string> build_ids;  // By path.
  std::string architecture;                                 // As uname gives these two.
  std::string kernel_release;
  std::string host;
  std::string command;
  // Added to a record's time, it gives the time since the epoch. `perf record -k` leaves it.
  std::optional<uint64_t> clock_to_date;

 private:
  void AddEvent(Bytes attributes, Bytes ids);
  void ReadFeatures(Bytes file, ByteReader flags);
  void ReadFeature(uint64_t feature, ByteReader in);
  void ReadEventNames(ByteReader in);
  void ReadBuildId(Bytes record);

  absl::flat_hash_map<uint64_t, size_t> event_by_id_;
};

// Reads the kernel's descriptions of tracepoints, as perf and trace-cmd store them.
std::map<uint64_t, TracepointFormat> ReadTracingData(ByteReader in);

}  // namespace cairn::perf
