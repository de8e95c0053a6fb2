#include "profile/file/segment_joiner.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "profile/copier.h"
#include "profile/facts.h"
#include "profile/heap.h"
#include "profile/waits.h"

namespace cairn {

namespace {

// Each recording's allocations are numbered in a range of this size.
constexpr uint64_t kAllocationsInRecording = uint64_t{1} << 42;
constexpr size_t kMaxRecordings = 1 << 20;

std::optional<uint64_t> NumberIn(const auto& facts, std::string_view key) {
  const auto found = facts.find(key);
  uint64_t number = 0;
  if (found == facts.end() || !absl::SimpleAtoi(found->second, &number)) return std::nullopt;
  return number;
}

// One fact of several recordings: a sum, or else its distinct texts. Absent if it would mislead.
std::optional<std::string> Combined(std::string_view key, const std::vector<std::string>& values,
                                    bool all_have_it) {
  constexpr size_t kMaxListed = 8;
  // With a capture, `doctor` would trust the stacks that other tools recorded too. With the CPU
  // time of only some commands, `info` would hold it against the samples of all.
  if (!all_have_it && (key == facts::kCapture || key == facts::kCommandCpu)) return std::nullopt;
  if (facts::IsSum(key) || key == facts::kCommandCpu) {
    uint64_t sum = 0;
    for (const std::string& value : values) {
      if (uint64_t number = 0; absl::SimpleAtoi(value, &number)) sum += number;
    }
    return std::to_string(sum);
  }
  std::vector<std::string> distinct;
  for (const std::string& value : values) {
    if (std::ranges::count(distinct, value) > 0) continue;
    if (distinct.size() == kMaxListed) return absl::StrJoin(distinct, "; ") + "; …";
    distinct.push_back(value);
  }
  return absl::StrJoin(distinct, "; ");
}

// Older recordings of switches lack the last three fields.
bool DifferOnlyInLocks(const EventKind& one, const EventKind& other) {
  const auto [narrow, wide] = std::minmax({one, other}, [](const EventKind& a, const EventKind& b) {
    return a.fields.size() < b.fields.size();
  });
  return one.name == waits::kEvent && other.name == one.name &&
         wide.FindField(waits::kLockField) == narrow.fields.size() &&
         std::equal(narrow.fields.begin(), narrow.fields.end(), wide.fields.begin());
}

void WidenToLocks(EventSet& events, const EventKind& other) {
  if (other.fields.size() > events.kind.fields.size()) events.kind = other;
  events.rewrites = {{{}, [fields = events.kind.fields](EventBlock& block) {
                        for (size_t i = block.values.size(); i < fields.size(); ++i) {
                          block.values.emplace_back().Fill(
                              block.size(), fields[i].type == FieldType::kThread ? -1 : 0);
                        }
                      }}};
}

}  // namespace

bool SegmentJoiner::Add(Segment segment) {
  const SegmentStart& start = segment.start;
  if (start.allocations_before >= kAllocationsInRecording / 2) {
    Fail("the recording is corrupt: it claims too many allocations");
  }
  NumberAllocations(segment.profile, start.allocations_before);
  size_t index = recordings_.size();
  if (start.recording != 0)
    index = recording_by_id_.try_emplace(start.recording, index).first->second;
  if (index == kMaxRecordings) Fail("there are over {} recordings", WithCommas(kMaxRecordings));
  if (index == recordings_.size()) {
    const std::string series(facts::Text(segment.profile, facts::kSeries));
    recordings_.emplace_back().first_of_series =
        series.empty() ? index : series_.try_emplace(series, index).first->second;
  }
  segment.profile.facts.erase(std::string(facts::kSeries));
  if (!recordings_[index].segments.insert(start.number).second) return false;
  if (only_) Merge(0, *std::exchange(only_, std::nullopt));
  if (merged_.empty() && !span_) {
    only_ = std::move(segment);
  } else {
    Merge(index, std::move(segment));
  }
  return true;
}

std::vector<ThreadId> SegmentJoiner::MergeTasks(size_t index, const Profile& segment,
                                                bool is_latest) {
  Recording& recording = recordings_[recordings_[index].first_of_series];
  std::vector<ProcessId> processes;
  for (const Process& process : segment.processes) {
    const auto known = recording.processes.find(process.key);
    if (known == recording.processes.end()) {
      processes.push_back(builder_.AddProcess(process));
      recording_of_process_.push_back(index);
      if (process.key != 0) recording.processes[process.key] = processes.back();
    } else {
      processes.push_back(known->second);
      if (is_latest) builder_.SetProcess(known->second, process);
    }
  }
  std::vector<ThreadId> threads;
  for (Thread thread : segment.threads) {
    thread.process = processes[thread.process];
    const auto known = recording.threads.find(thread.key);
    if (known == recording.threads.end()) {
      threads.push_back(builder_.AddThread(thread));
      if (thread.key != 0) recording.threads[thread.key] = threads.back();
    } else {
      threads.push_back(known->second);
      if (is_latest) builder_.SetThread(known->second, thread);
    }
  }
  return threads;
}

// Two kinds of one segment stay apart, even if they look alike.
KindId SegmentJoiner::MergeKind(const EventKind& kind, std::span<const KindId> taken) {
  constexpr size_t kMaxKinds = 1 << 13;
  const std::vector<EventSet>& known = builder_.profile().events;
  for (KindId id = 0; id < known.size(); ++id) {
    if ((known[id].kind == kind || DifferOnlyInLocks(known[id].kind, kind)) &&
        std::ranges::count(taken, id) == 0)
      return id;
  }
  if (known.size() == kMaxKinds) Fail("there are over {} kinds of events", WithCommas(kMaxKinds));
  return builder_.AddKind(kind);
}

void SegmentJoiner::Merge(size_t index, Segment segment) {
  Recording& recording = recordings_[index];
  Profile& profile = segment.profile;
  const bool is_latest = merged_.empty() || segment.start.number == *recording.segments.rbegin();
  recording.duration = std::max(recording.duration, profile.Duration());
  for (const auto& [key, value] : profile.facts) {
    if (is_latest || !recording.facts.contains(key)) recording.facts[key] = value;
  }
  // Generated code has only a number, which another recording uses for other code.
  for (Module& module : profile.modules) {
    if (module.identity.kind != ModuleKind::kGenerated) continue;
    uint32_t& number = module.identity.fingerprint;
    number = recordings_[recording.first_of_series]
                 .generated_modules.try_emplace(number, ++generated_modules_)
                 .first->second;
  }

  Merged& merged = merged_.emplace_back(Merged{index, std::make_shared<SegmentTranslation>()});
  SegmentTranslation& ids = *merged.translation;
  ids.first_allocation = static_cast<int64_t>(index * kAllocationsInRecording);
  ids.threads = MergeTasks(index, profile, is_latest);
  ProfileCopier copier(profile, builder_);
  for (StringId id = 0; id < profile.strings.size(); ++id)
    ids.strings.push_back(copier.StringOf(id));
  for (ModuleId id = 0; id < profile.modules.size(); ++id) copier.ModuleOf(id);
  // A frame that is in no stack may bring the names that an earlier segment lacks.
  for (FrameId id = 0; id < profile.frames.size(); ++id) copier.FrameOf(id);
  ids.stacks.reserve(profile.stacks.size());
  for (StackId id = 0; id < profile.stacks.size(); ++id) ids.stacks.push_back(copier.StackOf(id));

  std::vector<KindId> kinds;
  for (EventSet& events : profile.events) {
    kinds.push_back(MergeKind(events.kind, kinds));
    merged.events.emplace_back(kinds.back(), std::move(events));
  }
  for (const Loss& loss : profile.losses) {
    merged.losses.push_back({kinds[loss.kind], loss.time, loss.count});
  }
}

void SegmentJoiner::WarnOfOverlappingSaves() {
  std::vector<std::tuple<std::string, Nanoseconds, Nanoseconds>> saves;
  for (const Recording& recording : recordings_) {
    if (const auto flight = recording.facts.find(facts::kFlight); flight != recording.facts.end())
      saves.emplace_back(flight->second, recording.start, recording.duration);
  }
  std::ranges::sort(saves);
  const auto overlap = [](const auto& earlier, const auto& later) {
    const auto& [flight, start, duration] = earlier;
    return flight == std::get<0>(later) && std::get<1>(later) - start < duration;
  };
  if (std::ranges::adjacent_find(saves, overlap) != saves.end())
    builder_.Warn(
        "saves of one flight recorder overlap, so some events count twice; read each alone");
}

void SegmentJoiner::PlaceRecordings() {
  std::optional<uint64_t> origin = span_ ? std::optional(span_->start) : std::nullopt;
  std::map<std::string, std::vector<std::string>> values;
  for (const Recording& recording : recordings_) {
    const std::optional<uint64_t> started = NumberIn(recording.facts, facts::kStarted);
    if (started) origin = std::min(*started, origin.value_or(*started));
    for (const auto& [key, value] : recording.facts) values[key].push_back(value);
    const uint64_t missing =
        *recording.segments.rbegin() - *recording.segments.begin() + 1 - recording.segments.size();
    if (missing > 0) {
      builder_.Warn(
          fmt::format("a recording lacks {} in its middle; any memory that was released "
                      "in that time looks outstanding",
                      Counted(missing, "segment")));
    }
  }
  for (const auto& [key, all] : values) {
    const auto value = Combined(key, all, all.size() == recordings_.size());
    if (value && key != facts::kStarted) builder_.SetFact(key, *value);
  }
  if (origin) builder_.SetFact(facts::kStarted, std::to_string(*origin));

  Nanoseconds end = span_ ? span_->duration : 0;
  size_t undated = 0;
  for (const bool dated : {true, false}) {
    for (Recording& recording : recordings_) {
      const std::optional<uint64_t> started = NumberIn(recording.facts, facts::kStarted);
      if (started.has_value() != dated) continue;
      recording.start = Later(dated ? *started - *origin : end, 0);
      end = std::max<Nanoseconds>(end, Later(recording.duration, recording.start));
      undated += dated ? 0 : 1;
    }
  }
  builder_.SetFact(facts::kDuration, std::to_string(end));
  WarnOfOverlappingSaves();
  if (undated > 0 && recordings_.size() > 1) {
    builder_.Warn(
        fmt::format("{} of the {} recordings have no date, so they are put last, one "
                    "after another in the order of their names",
                    WithCommas(undated), WithCommas(recordings_.size())));
  }
}

Profile SegmentJoiner::Finish() && {
  if (merged_.empty() && !span_) {
    Profile profile = only_ ? std::move(only_->profile) : Profile();
    JoinHeapEvents(profile);
    return profile;
  }
  PlaceRecordings();
  Profile profile = std::move(builder_).FinishTables();
  std::ranges::stable_sort(
      merged_, {}, [&](const Merged& merged) { return recordings_[merged.recording].start; });
  for (const auto& [recording, ids, events, losses] : merged_) {
    ids->start = recordings_[recording].start;
    for (const auto& [kind, set] : events) {
      if (set.kind != profile.events[kind].kind) WidenToLocks(profile.events[kind], set.kind);
      const auto shared_kind = std::make_shared<const EventKind>(set.kind);
      for (auto [block, first_allocation] : set.blocks) {
        if (first_allocation) *first_allocation += ids->first_allocation;
        profile.events[kind].blocks.push_back(
            {Translated(std::move(block), shared_kind, ids), first_allocation});
      }
    }
    for (Loss loss : losses) {
      loss.time = Later(loss.time, ids->start);
      profile.losses.push_back(loss);
    }
  }
  std::vector<Nanoseconds> process_ends;
  for (const size_t index : recording_of_process_) {
    process_ends.push_back(Later(recordings_[index].duration, recordings_[index].start));
  }
  JoinHeapEvents(profile, std::move(process_ends));
  return profile;
}

}  // namespace cairn
