#include <fcntl.h>

#include <filesystem>

#include "profile/facts.h"
#include "profile/file/recording_file.h"
#include "support/made_profile.h"
#include "support/recording.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// Folders of recordings, and what a recording knows of its place and its processes.
class Folders : public Recording {
 protected:
  static constexpr uint64_t kNoon = 1'700'000'000 * kSecond;

  Folders() { std::filesystem::create_directory(Path("all")); }

  void Save(const std::string& name, std::optional<uint64_t> started, int count,
            const std::string& stack) {
    MadeProfile made;
    if (started) made.builder().SetFact(facts::kStarted, std::to_string(*started));
    made.builder().SetFact(facts::kHost, "example");
    made.Add(count, stack).Save(Path(name));
  }
};

TEST_F(Folders, RecordingsShareOneTimeline) {
  Save("all/a.cairn", kNoon + 5 * kSecond, 3, "main;late");
  Save("all/b.cairn", kNoon, 2, "main;early");
  EXPECT_EQ(MustCairn({"export", "all", "--to", "4"}), "p;main;early 2\n");
  EXPECT_EQ(MustCairn({"export", "all", "--from", "5"}), "p;main;late 3\n");
  const nlohmann::json info = nlohmann::json::parse(MustCairn({"info", "all", "--json"}));
  EXPECT_EQ(info["started"], "2023-11-14T22:13:20.000Z");
  EXPECT_EQ(info["host"], "example");
  EXPECT_EQ(info["processes"].size(), 2);
  EXPECT_THAT(MustCairn({"butterfly", "all", "--function", "main"}), HasSubstr("5 samples, 0 of"));
}

TEST_F(Folders, SayWhatTheyLeaveOut) {
  Save("all/a.cairn", kNoon, 3, "main");
  Save("all/a.cairn.old", kNoon, 10, "main");
  std::filesystem::copy(Path("all/a.cairn"), Path("all/copy.cairn"));
  Write("all/notes.txt", "main;f 100\n");
  const Outcome outcome = Cairn({"export", "all"});
  EXPECT_EQ(outcome.out, "p;main 3\n");
  EXPECT_THAT(outcome.err, HasSubstr("copy.cairn: it repeats a recording"));
  EXPECT_THAT(outcome.err, HasSubstr("left out 1 file, such as notes.txt"));
}

TEST_F(Folders, TheLongestCopyCountsAndABadFileHidesNoOther) {
  Save("all/whole.cairn", kNoon, 3, "main");
  const std::string whole = Read("all/whole.cairn");
  Write("all/early.cairn", whole.substr(0, 80));
  Write("all/stump.cairn", whole.substr(0, 10));
  const Outcome outcome = Cairn({"export", "all"});
  EXPECT_EQ(outcome.out, "p;main 3\n");
  EXPECT_THAT(outcome.err, HasSubstr("left out stump.cairn: the recording is cut short"));
}

TEST_F(Folders, OutputOverwritesNoneOfTheRecordings) {
  Save("all/a.cairn", kNoon, 3, "main");
  EXPECT_THAT(Cairn({"top", "all", "-o", "all/a.cairn"}).err, HasSubstr("would overwrite"));
  Write("all/report.txt", "old");
  MustCairn({"export", "all", "-o", "all/report.txt"});
  EXPECT_EQ(Read("all/report.txt"), "p;main 3\n");
}

TEST_F(Folders, AnExportOfSeveralKeepsItsProcessesApart) {
  NEEDS_PERF_EVENTS();
  std::filesystem::create_directory(Path("later"));
  for (const std::string name : {"first", "second", "third"}) {
    const bool is_later = name == "third";
    Record(
        {Compile({"shapes.c"}, {}, name), "plain", "50"},
        {"-F", is_later ? "499" : "999", "-o", (is_later ? "later/" : "all/") + name + ".cairn"});
  }
  EXPECT_EQ(Cairn({"export", "all", "--format", "cairn", "-o", "later/both.cairn"}).err, "");
  const Outcome outcome = Cairn({"export", "later"});
  for (const std::string name : {"first", "second", "third"}) {
    EXPECT_GT(Stacks(outcome.out).Count("^" + name + ";.*burn"), 10) << name;
  }
  EXPECT_THAT(outcome.err, HasSubstr("different rates"));
}

TEST_F(Folders, OfManyArgumentsTheRarestAreShown) {
  MadeProfile made;
  const StackId stack = made.Stack("main");
  for (uint32_t pid = 20; pid < 24; ++pid) {
    const Words words = {"cc1plus", pid % 2 == 0 ? "-Icore" : "-Iui", std::to_string(pid) + ";.cc"};
    const ProcessId process =
        made.builder().AddProcess({.pid = pid, .name = "cc1plus", .command_line = words});
    made.builder().AddEvent(
        0, {0, made.builder().AddThread({pid, process, "cc1plus"}), stack, 0, {{pid}}});
  }
  made.Save(Path("profile.cairn"));
  EXPECT_THAT(MustCairn({"info"}), HasSubstr("cc1plus … '23;.cc'\n"));
  EXPECT_TRUE(Json({"table", "--by", "parent"})["rows"][0]["parent"].is_null());
}

TEST_F(Folders, RecordingsWithoutADateGoLast) {
  Save("all/a.cairn", std::nullopt, 3, "undated");
  Save("all/b.cairn", kNoon, 2000, "dated");
  const Outcome outcome = Cairn({"export", "all", "--to", "1.9"});
  EXPECT_EQ(outcome.out, "p;dated 1900\n");
  EXPECT_THAT(outcome.err, HasSubstr("no date"));
}

TEST_F(Folders, AnEmptyOneIsRefused) {
  const Outcome outcome = Cairn({"top", "all"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("holds no Cairn recording"));
}

TEST_F(Folders, AFileThatIsBeingWrittenIsNotCalledDamaged) {
  Save("a.cairn", kNoon, 3, "main");
  std::filesystem::resize_file(Path("a.cairn"), std::filesystem::file_size(Path("a.cairn")) - 1);
  {
    const FileDescriptor writer(open(Path("a.cairn").c_str(), O_WRONLY | O_CLOEXEC));
    MarkAsBeingWritten(writer);
    const Outcome outcome = Cairn({"export", "a.cairn"});
    EXPECT_EQ(outcome.out, "p;main 3\n");
    EXPECT_THAT(outcome.err,
                testing::AllOf(HasSubstr("still being written"), Not(HasSubstr("damaged"))));
  }
  EXPECT_THAT(Cairn({"export", "a.cairn"}).err, HasSubstr("cut short or damaged"));
}

TEST_F(Folders, ProcessesOfOneNameAreToldApartByTheirArguments) {
  MadeProfile made;
  const StackId stack = made.Stack("main");
  for (const uint32_t pid : {21, 22}) {
    const std::string source = pid == 21 ? "first.cc" : "second file.cc";
    const ProcessId process = made.builder().AddProcess({.pid = pid,
                                                         .name = "cc1plus",
                                                         .parent = 20,
                                                         .command_line = {"cc1plus", "-O2", source},
                                                         .cgroup = "/build"});
    made.builder().AddEvent(
        0, {0, made.builder().AddThread({pid, process, "cc1plus"}), stack, 0, {{pid}}});
  }
  made.Save(Path("profile.cairn"));
  EXPECT_THAT(MustCairn({"info"}), testing::AllOf(HasSubstr("first.cc"), Not(HasSubstr("-O2"))));
  const nlohmann::json process = Json({"info"})["processes"][0];
  EXPECT_EQ(process["command_line"], (nlohmann::json{"cc1plus", "-O2", "second file.cc"}));
  EXPECT_EQ(process["parent"], 20);
  EXPECT_EQ(process["cgroup"], "/build");
  EXPECT_TRUE(process["container"].is_null());
  const nlohmann::json rows = Json({"table", "--by", "parent,command_line"})["rows"];
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0]["command_line"], "cc1plus -O2 first.cc");
  EXPECT_EQ(rows[1]["command_line"], "cc1plus -O2 'second file.cc'");
}

}  // namespace
}  // namespace cairn::test
