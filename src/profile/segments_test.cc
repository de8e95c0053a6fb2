#include <gmock/gmock.h>

#include <random>

#include "base/error.h"
#include "profile/heap.h"
#include "profile/reader.h"
#include "profile/scan.h"
#include "profile/writer.h"

// Writes random recordings in parts and segments, and holds what is read to what was meant.
namespace cairn {
namespace {

using testing::HasSubstr;

// An event with no IDs in it: its time, thread, calls, CPU, text and two numbers.
using PlainEvent =
    std::tuple<Nanoseconds, uint32_t, std::string, uint32_t, std::string, int64_t, int64_t>;

// Each segment has its own builder, and so its own IDs, as with a recorder.
class SegmentedFile {
 public:
  SegmentedFile() { Start(); }

  ProfileBuilder& builder() { return *builder_; }
  ThreadId ThreadOf(uint32_t tid) {
    if (!threads_.contains(tid)) threads_[tid] = builder_->AddThread({tid, 0, "t", tid});
    return threads_[tid];
  }
  StackId StackOf(const std::string& calls) {
    StackId stack = EmptyStack(StackEnd::kRoot);
    for (const char name : calls) {
      const FunctionId function = builder_->AddFunction({&name, 1}, builder_->AddModule({}));
      stack = builder_->Push(stack, builder_->AddNamedFrame({function}));
    }
    return stack;
  }
  void Flush() { writer_.Write(builder_->TakePart()); }
  void Seal() {
    Flush();
    writer_.Seal();
    ends_.push_back(bytes_.size());
    Start();
  }
  Bytes Finish() {
    Flush();
    writer_.Finish();
    ends_.push_back(bytes_.size());
    return bytes_;
  }
  size_t segments() const { return ends_.size() - 1; }
  Bytes Segment(size_t index) const {
    return Bytes(bytes_).first(ends_[index + 1]).subspan(ends_[index]);
  }

  static constexpr KindId kPlain = 0;
  static constexpr KindId kAllocations = 1;
  static constexpr KindId kReleases = 2;

 private:
  void Start() {
    builder_.emplace();
    threads_.clear();
    builder_->AddProcess({1, "p", 1});
    builder_->AddKind({"Plain", {{"text", FieldType::kText}, {"a"}, {"b"}}});
    builder_->AddKind(StoredAllocationKind());
    builder_->AddKind(StoredReleaseKind());
  }

  std::vector<uint8_t> bytes_;
  std::vector<size_t> ends_ = {0};
  ProfileWriter writer_{
      [this](Bytes more) { std::ranges::copy(more, std::back_inserter(bytes_)); }};
  std::optional<ProfileBuilder> builder_;
  std::map<uint32_t, ThreadId> threads_;
};

std::string CallsOf(const Profile& profile, StackId stack) {
  std::string calls;
  for (const FrameId frame : profile.FramesOf(stack)) {
    calls += profile.NameOf(profile.LinesOf(frame)[0].function);
  }
  return calls;
}

std::string AnyCalls(std::mt19937_64& random) {
  std::string calls(random() % 4, 'a');
  for (char& name : calls) name = static_cast<char>('a' + random() % 3);
  return calls;
}

// Each style suits another encoding: all equal, rising, narrow, and anything at all.
int64_t AnyValue(std::mt19937_64& random, unsigned style, int64_t row) {
  constexpr std::array<int64_t, 4> kEdges = {INT64_MIN, INT64_MAX, -1, 0};
  switch (style % 5) {
    case 0: return -7;
    case 1: return row * 1000 + static_cast<int64_t>(random() % 3);
    case 2: return static_cast<int64_t>(random() % 600) - 300;
    case 3: return kEdges.at(random() % kEdges.size());
    default: return static_cast<int64_t>(random());
  }
}

// Returns the events of each segment. Some are written long after their time, as waits are.
std::vector<std::vector<PlainEvent>> WritePlainEvents(SegmentedFile& file, unsigned seed,
                                                      int count) {
  std::mt19937_64 random(seed);
  std::vector<std::vector<PlainEvent>> segments(1);
  for (int row = 0; row < count; ++row) {
    const Nanoseconds time = 10 * (random() % 50 == 0 ? random() % (row + 1) : row);
    const auto& [when, tid, calls, cpu, text, a, b] = segments.back().emplace_back(
        time, 1 + random() % 3, AnyCalls(random), seed % 2 == 0 ? kNoCpu : random() % 4,
        std::to_string(random() % 9), AnyValue(random, seed, row), AnyValue(random, seed / 5, row));
    file.builder().AddEvent(SegmentedFile::kPlain, {when,
                                                    file.ThreadOf(tid),
                                                    file.StackOf(calls),
                                                    cpu,
                                                    {{file.builder().String(text), a, b}}});
    if (random() % (count / 12) == 0) file.Flush();
    if (random() % (count / 3) == 0) {
      file.Seal();
      segments.emplace_back();
    }
  }
  return segments;
}

std::vector<PlainEvent> Sorted(std::vector<PlainEvent> events) {
  std::ranges::sort(events);
  return events;
}

std::vector<PlainEvent> AllOf(const std::vector<std::vector<PlainEvent>>& segments) {
  std::vector<PlainEvent> all;
  for (const auto& events : segments) all.insert(all.end(), events.begin(), events.end());
  return Sorted(all);
}

std::vector<PlainEvent> PlainEventsOf(const Profile& profile, Nanoseconds from = 0,
                                      Nanoseconds to = kEndOfTime) {
  std::vector<PlainEvent> events;
  OrderedScan(*profile.FindEvents("Plain"), {Columns::All(), from, to})
      .ForEachRow([&](const EventBlock& block, size_t row) {
        EXPECT_LE(events.empty() ? 0 : std::get<0>(events.back()), block.times[row]);
        events.emplace_back(block.times[row], profile.threads[block.threads[row]].tid,
                            CallsOf(profile, block.stacks[row]), block.cpus[row],
                            profile.strings[block.values[0][row]], block.values[1][row],
                            block.values[2][row]);
      });
  return Sorted(events);
}

constexpr uint64_t kByIndex = 0;

TEST(Segments, ReadTheSameByWalkingAndByTheIndex) {
  for (unsigned seed = 0; seed < 25; ++seed) {
    SegmentedFile file;
    const std::vector<PlainEvent> meant = AllOf(WritePlainEvents(file, seed, 400));
    const Bytes bytes = file.Finish();
    for (const uint64_t checked : {kByIndex, kCheckedWholeBytes}) {
      const Profile profile = ReadCairnFile(bytes, checked);
      EXPECT_EQ(PlainEventsOf(profile), meant) << "seed " << seed;
      EXPECT_THAT(profile.warnings, testing::IsEmpty());
      EXPECT_EQ(profile.processes.size(), 1);
      EXPECT_EQ(profile.threads.size(), 3);
    }
  }
}

TEST(Segments, EachIsReadAlone) {
  SegmentedFile file;
  const auto meant = WritePlainEvents(file, 3, 900);
  file.Finish();
  ASSERT_GT(file.segments(), 1);
  for (size_t i = 0; i < file.segments(); ++i) {
    EXPECT_EQ(PlainEventsOf(ReadCairnFile(file.Segment(i), kByIndex)), Sorted(meant[i]));
  }
}

TEST(Segments, ARangeGivesJustItsEvents) {
  SegmentedFile file;
  const std::vector<PlainEvent> all = AllOf(WritePlainEvents(file, 7, 2000));
  const Profile profile = ReadCairnFile(file.Finish(), kByIndex);
  std::mt19937 random(1);
  for (int round = 0; round < 30; ++round) {
    const Nanoseconds from = random() % 21'000;
    const Nanoseconds to = from + random() % 3000;
    std::vector<PlainEvent> meant = all;
    std::erase_if(meant, [&](const PlainEvent& one) {
      return std::get<0>(one) < from || std::get<0>(one) >= to;
    });
    EXPECT_EQ(PlainEventsOf(profile, from, to), meant) << from << " to " << to;
  }
}

// The index leaves blocks unchecked until they are read. Damage must still never change an answer.
TEST(Segments, DamageBehindTheIndexIsNeverSilent) {
  SegmentedFile file;
  const std::vector<PlainEvent> all = AllOf(WritePlainEvents(file, 9, 36));
  const Bytes intact = file.Finish();
  size_t refused = 0;
  for (size_t at = 0; at < intact.size(); at += 3) {
    std::vector<uint8_t> bytes(intact.begin(), intact.end());
    bytes[at] ^= 0x14;
    try {
      const Profile profile = ReadCairnFile(bytes, kByIndex);
      const auto read = profile.FindEvents("Plain") != nullptr ? PlainEventsOf(profile)
                                                               : std::vector<PlainEvent>();
      EXPECT_TRUE(std::ranges::includes(all, read)) << "byte " << at;
      EXPECT_TRUE(read == all || !profile.warnings.empty()) << "byte " << at;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("recording"));
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

// An allocation's time, bytes and calls, and then the time and the calls of its release.
using JoinedAllocation = std::tuple<Nanoseconds, int64_t, std::string, int64_t, std::string>;

std::vector<JoinedAllocation> WriteAllocations(SegmentedFile& file, unsigned seed, int steps) {
  std::mt19937_64 random(seed);
  std::vector<JoinedAllocation> all;
  std::vector<int64_t> live;
  for (Nanoseconds time = 0; time < static_cast<Nanoseconds>(steps); ++time) {
    const std::string calls = AnyCalls(random);
    const ThreadId thread = file.ThreadOf(1 + random() % 2);
    const StackId stack = file.StackOf(calls);
    if (live.empty() || random() % 9 < 5) {
      const auto bytes = static_cast<int64_t>(1 + random() % 99);
      live.push_back(std::ssize(all));
      all.emplace_back(time, bytes, calls, kNeverReleased, "");
      file.builder().AddEvent(SegmentedFile::kAllocations,
                              {time, thread, stack, kNoCpu, {{bytes, 0, 0}}});
    } else {
      if (random() % 4 == 0) std::swap(live[random() % live.size()], live.back());
      std::get<3>(all[live.back()]) = static_cast<int64_t>(time);
      std::get<4>(all[live.back()]) = calls;
      file.builder().AddEvent(SegmentedFile::kReleases,
                              {time, thread, stack, kNoCpu, {{live.back(), 0}}});
      live.pop_back();
    }
    if (random() % (steps / 20) == 0) file.Flush();
    if (random() % (steps / 3) == 0) file.Seal();
  }
  return all;
}

std::vector<JoinedAllocation> AllocationsIn(const Profile& profile, Nanoseconds from) {
  using Found = std::vector<JoinedAllocation>;
  const auto add = [&](Found& found, const EventBlock& block) {
    for (size_t row = 0; row < block.size(); ++row) {
      found.emplace_back(block.times[row], block.values[kAllocatedBytes][row],
                         CallsOf(profile, block.stacks[row]), block.values[kJoinedReleased][row],
                         CallsOf(profile, block.values[kJoinedStack][row]));
    }
  };
  Found all;
  for (const Found& found :
       Scan(*profile.FindEvents(kHeapEvent), {Columns::All(), from}).Reduce(Found(), add)) {
    all.insert(all.end(), found.begin(), found.end());
  }
  std::ranges::sort(all);
  return all;
}

TEST(Segments, AReleaseFindsItsAllocationInAnEarlierSegment) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SegmentedFile file;
    std::vector<JoinedAllocation> meant = WriteAllocations(file, seed, 600);
    const Nanoseconds from = seed % 2 * 250;
    std::erase_if(meant, [&](const JoinedAllocation& one) { return std::get<0>(one) < from; });
    EXPECT_EQ(AllocationsIn(ReadCairnFile(file.Finish(), kByIndex), from), meant)
        << "seed " << seed;
  }
}

TEST(ThreadedScan, JoinsAllocationsOnSeveralCores) {
  SegmentedFile file;
  const std::vector<JoinedAllocation> meant = WriteAllocations(file, 1, 250'000);
  EXPECT_TRUE(AllocationsIn(ReadCairnFile(file.Finish(), kByIndex), 0) == meant);
}

}  // namespace
}  // namespace cairn
