#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "profile/builder.h"
#include "profile/file/segment.h"
#include "profile/file/translated_block.h"
#include "profile/time_range.h"

namespace cairn {

// Makes one profile of segments, which may be of several recordings. Their tables are merged. Their
// events stay where they are, and get the new IDs as they are read.
//
// Recordings that know their date share one timeline, which starts with the earliest. The others
// follow them, one after another.
class SegmentJoiner {
 public:
  // With a span, the timeline covers at least that.
  explicit SegmentJoiner(std::optional<DatedSpan> span = std::nullopt) : span_(span) {}

  // False if it has this very segment already, and so leaves it out.
  bool Add(Segment segment);
  Profile Finish() &&;

 private:
  using Facts = std::map<std::string, std::string, std::less<>>;
  struct Recording {
    std::set<uint64_t> segments;
    Facts facts;  // Those of its latest segment.
    Nanoseconds duration = 0;
    Nanoseconds start = 0;       // On the shared timeline.
    size_t first_of_series = 0;  // The recording that holds the next three for all of them.
    absl::flat_hash_map<uint64_t, ProcessId> processes;  // These two by their keys.
    absl::flat_hash_map<uint64_t, ThreadId> threads;
    absl::flat_hash_map<uint32_t, uint32_t> generated_modules;  // New fingerprints by old.
  };
  struct Merged {
    size_t recording = 0;
    std::shared_ptr<SegmentTranslation> translation;
    std::vector<std::pair<KindId, EventSet>> events;
    std::vector<Loss> losses;
  };

  void Merge(size_t index, Segment segment);
  std::vector<ThreadId> MergeTasks(size_t index, const Profile& segment, bool is_latest);
  KindId MergeKind(const EventKind& kind, std::span<const KindId> taken);
  void PlaceRecordings();
  void WarnOfOverlappingSaves();

  std::optional<DatedSpan> span_;
  std::optional<Segment> only_;  // Most files are one segment, which needs no merging.
  ProfileBuilder builder_;
  absl::flat_hash_map<uint64_t, size_t> recording_by_id_;
  absl::flat_hash_map<std::string, size_t> series_;  // The first recording of each.
  std::vector<Recording> recordings_;
  std::vector<size_t> recording_of_process_;
  std::vector<Merged> merged_;
  uint32_t generated_modules_ = 0;
};

}  // namespace cairn
