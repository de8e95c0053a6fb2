#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/time_range.h"

// The folder in which the agent keeps its segments. It has a folder for each hour, and each file's
// name says what time it covers, so that a question about some minutes opens nothing else.
namespace cairn {

struct StoredSegment {
  // It covers at least this span, which must be exact to the millisecond.
  static StoredSegment Covering(DatedSpan span, uint64_t number);

  std::string Hour() const;
  // In the store, such as "2027-01-02T03Z/030000.123-10002ms-41.cairn".
  std::string Path() const;

  DatedSpan span;
  uint64_t number = 0;  // It rises in the order of writing, whatever the clock does.
};

// The names of its hours, in order. There are none if the folder is no store.
std::vector<std::string> ListStoreHours(const std::string& store);
// In the order of their starts. Other files are passed over.
std::vector<StoredSegment> ListStoreHour(const std::string& store, const std::string& hour);

// From its first segment to its last. Throws an Error if it has none.
DatedSpan SpanOfStore(const std::string& store, const std::vector<std::string>& hours);

bool IsSegmentOfStore(const std::string& file, const std::string& store);

// Where the times of a store that is read in part count from.
enum class StoreOrigin : uint8_t { kOldestSegment, kFirstRead };

// Resolves the range, and reads the segments that overlap it.
Profile ReadStore(const std::string& store, TimeRange& range, StoreOrigin origin);

}  // namespace cairn
