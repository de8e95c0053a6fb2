// Reading an agent's store, and the times that select from it.
#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "agent/store_writer.h"
#include "base/byte_writer.h"
#include "profile/facts.h"
#include "profile/writer.h"
#include "support/made_profile.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

// Each ten minutes of two days, from 2027-01-01T00:00Z, has one sample. Its function is named for
// the time, such as "d2_03_10", and it lies a minute into the segment.
class MadeStore : public Recording {
 protected:
  static constexpr Nanoseconds kStart = 1'798'761'600 * kSecond;
  static constexpr Nanoseconds kLength = 600 * kSecond;

  MadeStore() {
    setenv("TZ", "UTC", 1);
    StoreWriter store(Path("store"), 1 << 30);
    for (uint64_t number = 0; number < uint64_t{2} * 144; ++number) {
      MadeProfile made;
      made.On(1, 60 * kSecond)
          .Add(1,
               fmt::format("main;d{}_{:02}_{}0", number / 144 + 1, number % 144 / 6, number % 6));
      const DatedSpan span{kStart + number * kLength, kLength - kSecond};
      made.builder().SetFact(facts::kStarted, std::to_string(span.start));
      made.builder().SetFact(facts::kDuration, std::to_string(span.duration));
      ByteWriter bytes;
      ProfileWriter::WriteAll(made.builder(), [&](Bytes more) { bytes.Append(more); });
      store.Add(StoredSegment::Covering(span, number + 1), bytes.bytes());
    }
  }
  ~MadeStore() override { unsetenv("TZ"); }

  Words Functions(const Words& range, const std::string& path = "store") const {
    Words names;
    const Stacks stacks = Folded(Words{path} + range);
    for (const auto& [stack, weight] : stacks.weights())
      names.push_back(stack.substr(stack.rfind(';') + 1));
    return names;
  }
};

TEST_F(MadeStore, EveryFormOfTimeSelects) {
  EXPECT_EQ(Functions({}).size(), 288);
  EXPECT_EQ(Functions({"--from", "03:00", "--to", "03:15"}), Words({"d2_03_00", "d2_03_10"}));
  EXPECT_EQ(Functions({"--from", "03:02", "--to", "03:11:00.5"}), Words({"d2_03_10"}));
  EXPECT_EQ(Functions({"--from", "2027-01-01 23:50", "--to", "00:05"}),
            Words({"d1_23_50", "d2_00_00"}));
  EXPECT_EQ(Functions({"--from", "2027-01-01T05:00:00+02:00", "--to", "2027-01-01T03:05:00Z"}),
            Words({"d1_03_00"}));
  EXPECT_EQ(Functions({"--from", "1h", "--to", "3900"}), Words({"d1_01_00"}));
  EXPECT_THAT(Cairn({"top", "store", "--from", "03:00"}).err,
              HasSubstr("the range starts 2027-01-02 03:00:00 UTC"));
  EXPECT_EQ(Functions({"--from", "03:30", "--to", "03:35"}, "store/2027-01-01T03Z"),
            Words({"d1_03_30"}));
  setenv("TZ", "JST-9", 1);
  EXPECT_EQ(Functions({"--from", "12:00", "--to", "12:05"}), Words({"d2_03_00"}));
}

TEST_F(MadeStore, OnlyTheRangeIsRead) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(Path("store"))) {
    const std::string path = entry.path().lexically_relative(folder_);
    if (entry.is_regular_file() && !path.starts_with("store/2027-01-02T03Z/030"))
      Write(path, "spoilt");
  }
  const Outcome outcome =
      Cairn({"export", "store", "--from", "2027-01-02T03:00Z", "--to", "2027-01-02T03:05Z"});
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(outcome.out, HasSubstr("d2_03_00 1"));
  EXPECT_THAT(Cairn({"top", "store", "--from", "03:00", "--to", "03:15"}).err,
              HasSubstr("left out 031000.000"));
}

TEST_F(MadeStore, TimesThatArePrintedCanBeGivenBack) {
  const nlohmann::json timeline = Json({"timeline", "store", "--from", "03:00", "--to", "03:05"});
  EXPECT_EQ(Functions({"--from", timeline["from_s"].dump(), "--to", timeline["to_s"].dump()}),
            Words({"d2_03_00"}));
  MustCairn({"export", "store", "--from", "03:00", "--to", "03:05", "--format", "cairn", "-o",
             "part.cairn"});
  EXPECT_EQ(Json({"info", "part.cairn"})["started"], "2027-01-02T03:00:00.000Z");
}

TEST_F(MadeStore, NoOutputReplacesASegment) {
  const std::string segment =
      "store/" + ListStoreHour(Path("store"), "2027-01-01T05Z").at(0).Path();
  EXPECT_THAT(Cairn({"top", "store", "-o", segment}).err,
              HasSubstr("would overwrite the recording"));
}

TEST_F(MadeStore, DiffComparesTwoRanges) {
  const Words ranges = {"diff", "store", "--from", "02:00", "--to", "02:05", "--new-from", "03:00"};
  std::map<std::string, int> changes;
  const nlohmann::json difference = Json(ranges + Words{"--new-to", "03:05"});
  for (const auto& function : difference["functions"])
    changes[function["function"]] = function["self"]["change"];
  EXPECT_EQ(changes["d2_02_00"], -1);
  EXPECT_EQ(changes["d2_03_00"], 1);
  EXPECT_THAT(Cairn(ranges + Words{"--new-to", "04:00"}).err,
              HasSubstr("OLD covers 300.0 s and NEW 3600.0 s"));
}

TEST_F(MadeStore, TheViewerShowsOnlyWhatWasRead) {
  NEEDS_TOOL("curl");
  const Child viewer(
      {CairnPath(), "view", "store", "--no-open", "--from", "03:02", "--to", "03:15"}, folder_);
  ASSERT_TRUE(viewer.AwaitOutput("/\n"));
  const std::string url = viewer.Out().substr(0, viewer.Out().size() - 1);
  const auto info = nlohmann::json::parse(Must({"curl", "-sf", "-d", "{}", url + "api/info"}));
  EXPECT_EQ(info["started"], "2027-01-02T03:00:00.000Z");
  EXPECT_NEAR(info["duration"].get<double>(), 1199e9, 1e7);
  EXPECT_EQ(info["start"]["range"], nlohmann::json({120 * kSecond, 900 * kSecond}));
}

TEST_F(MadeStore, ARangeWithNothingInItIsExplained) {
  EXPECT_THAT(Cairn({"top", "store", "--from", "2030-01-01T00:00Z"}).err,
              HasSubstr("outside the recording, which is from 2027-01-01 00:00:00 UTC to "
                        "2027-01-02 23:59:59 UTC"));
  std::filesystem::remove_all(Path("store/2027-01-02T03Z"));
  EXPECT_THAT(Cairn({"top", "store", "--from", "03:10", "--to", "03:20"}).err,
              HasSubstr("covers only 0.0 of the 600.0 s from 2027-01-02 03:10:00"));
  EXPECT_THAT(Cairn({"top", "store", "--from", "02:50", "--to", "03:20"}).err,
              HasSubstr("covers only 599.0 of the 1800.0 s"));
  EXPECT_THAT(Cairn({"top", "store", "--from", "25:00"}).err, HasSubstr("--from takes seconds"));
  EXPECT_THAT(Cairn({"top", Write("folded", "a;b 1\n"), "--from", "03:00"}).err,
              HasSubstr("it has no date"));
}

}  // namespace
}  // namespace cairn::test
