#include <gmock/gmock.h>

#include "base/error.h"
#include "profile/file/chunk.h"
#include "profile/reader.h"
#include "profile/scan.h"
#include "profile/writer.h"
#include "support/property.h"

namespace cairn {
namespace {

// Each event is its frames' addresses; its index is its time.
using Events = std::vector<std::vector<uint8_t>>;

std::vector<uint8_t> WriteFile(const Events& events) {
  std::vector<uint8_t> file;
  ProfileWriter writer([&](Bytes bytes) { file.insert(file.end(), bytes.begin(), bytes.end()); });
  ProfileBuilder builder;
  const KindId kind = builder.AddKind({"Test", {{"text", FieldType::kText}}});
  const ThreadId thread = builder.AddThread({1, builder.AddProcess({1, "p"}), "t"});
  for (size_t i = 0; i < events.size(); ++i) {
    StackId stack = EmptyStack(StackEnd::kRoot);
    for (const uint8_t address : events[i]) {
      stack =
          builder.Push(stack, builder.AddFrame({ModuleAddress(address), builder.AddModule({})}));
    }
    builder.AddEvent(kind, {i, thread, stack, kNoCpu, {{builder.String(std::to_string(i))}}});
    if (i % 3 == 2) writer.Write(builder.TakePart());
  }
  writer.Write(builder.TakePart());
  writer.Finish();
  return file;
}

Events EventsOf(const Profile& profile) {
  Events events;
  for (const EventSet& set : profile.events) {
    const EventTable table = Gather(set);
    for (size_t row = 0; row < table.size(); ++row) {
      EXPECT_EQ(profile.strings[table.values[0][row]], std::to_string(table.times[row]));
      events.emplace_back();
      for (const FrameId frame : profile.FramesOf(table.stacks[row])) {
        events.back().push_back(profile.frames[frame].address.value);
      }
    }
  }
  return events;
}

void ExpectIntactPartOrRefusal(Bytes file, const Events& all) {
  Profile profile;
  try {
    profile = ReadCairnFile(file);
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("recording"));
    return;
  }
  const Events read = EventsOf(profile);
  ASSERT_LE(read.size(), all.size());
  EXPECT_TRUE(std::equal(read.begin(), read.end(), all.begin()));
  EXPECT_THAT(profile.warnings, testing::SizeIs(1));
}

const Events kEvents = {{1, 2}, {1, 3}, {}, {4}, {1, 2, 5}, {1, 2}, {6, 6}};

TEST(CairnFile, ReadsWhatWasWritten) {
  test::ExpectProperty([](const Events& events) {
    const Profile profile = ReadCairnFile(WriteFile(events));
    RC_ASSERT(EventsOf(profile) == events);
    RC_ASSERT(profile.warnings.empty());
  });
}

TEST(CairnFile, CutAtEveryLength) {
  const std::vector<uint8_t> file = WriteFile(kEvents);
  for (size_t size = 0; size < file.size(); ++size) {
    ExpectIntactPartOrRefusal(Bytes(file).first(size), kEvents);
  }
}

TEST(CairnFile, EveryByteFlipped) {
  std::vector<uint8_t> file = WriteFile(kEvents);
  for (uint8_t& byte : file) {
    byte ^= 0x41;
    ExpectIntactPartOrRefusal(file, kEvents);
    byte ^= 0x41;
  }
}

TEST(CairnFile, SkipsUnknownChunks) {
  const std::vector<uint8_t> file = WriteFile(kEvents);
  ByteWriter newer;
  newer.Append(Bytes(file).first(kFileHeaderBytes + sizeof(ChunkHeader) + sizeof(SegmentStart)));
  const size_t start = newer.size();
  AppendChunk(static_cast<ChunkKind>(FourLetters("NEW!")), AsBytes("later"), newer);
  EXPECT_EQ(EventsOf(ReadCairnFile(newer.Append(Bytes(file).subspan(start)).bytes())), kEvents);
}

}  // namespace
}  // namespace cairn
