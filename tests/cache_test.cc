#include <filesystem>
#include <fstream>

#include "support/recording.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// A heap recording has the same stacks in every run, so all of it can be compared.
class Cache : public Recording {
 protected:
  // The gaps between its segments make it large enough to be cached.
  std::string Build(const Words& flags = {}) {
    return Compile({"heap.c"}, Words{"-g", "-Wl,--build-id=0x1234", "-Wl,-z,max-page-size=0x20000",
                                     "-Wl,-z,separate-code"} +
                                   flags);
  }
  std::string Stacks(const Words& flags = {}) const {
    MustCairn(Words{"record", "--heap"} + flags + Words{"--", "./program", "known"});
    return MustCairn({"export", "--format", "folded"});
  }
  std::vector<fs::path> Entries() const {
    std::vector<fs::path> entries;
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(CachePath() + "/facts", error)) {
      if (entry.path().filename() != "secret") entries.push_back(entry);
    }
    return entries;
  }
};

TEST_F(Cache, ChangesNoResultWhetherEmptyFullOrDamaged) {
  Build();
  const std::string without = Stacks({"--no-cache"});
  EXPECT_THAT(without, HasSubstr(";leak;"));
  EXPECT_TRUE(Entries().empty());
  EXPECT_EQ(Stacks(), without);
  EXPECT_GE(Entries().size(), 3U);
  EXPECT_EQ(Stacks(), without);
  for (const fs::path& entry : Entries()) {
    std::fstream file(entry, std::ios::in | std::ios::out | std::ios::binary);
    file.seekp(static_cast<std::streamoff>(fs::file_size(entry) / 2)) << "damage";
  }
  EXPECT_EQ(Stacks(), without);
}

TEST_F(Cache, GivesTheSameStacksFromTheRulesThatItFoundInTheCode) {
  Build({"-g0", "-fno-asynchronous-unwind-tables"});
  const std::string without = Stacks({"--no-cache"});
  EXPECT_THAT(without, testing::ContainsRegex(";main;.*leak;"));
  for (int run = 0; run < 3; ++run) EXPECT_EQ(Stacks(), without);
}

TEST_F(Cache, NamesTheSameFromTheSectionsThatItUnpacked) {
  Build();
  const std::string first = Stacks();
  // Only the sections of libc's debug file are this large.
  size_t sections = 0;
  for (const fs::path& entry : Entries()) {
    if (fs::file_size(entry) < 500'000) {
      fs::remove(entry);
    } else {
      ++sections;
    }
  }
  SKIP_UNLESS(fs::exists("/usr/share/doc/libc6-dbg"), "libc6-dbg");
  EXPECT_GT(sections, 0U);
  EXPECT_EQ(Stacks(), first);
}

TEST_F(Cache, TellsApartTwoBuildsWithOneBuildId) {
  Build();
  Stacks();
  Build({"-O1", "-fno-omit-frame-pointer", "-Dleak=lose"});
  EXPECT_EQ(Stacks(), Stacks({"--no-cache"}));
  EXPECT_THAT(Stacks(), HasSubstr(";lose;"));
}

TEST_F(Cache, IsNotUsedWhereOthersCanWrite) {
  Build();
  fs::create_directory(CachePath());
  fs::permissions(CachePath(), fs::perms::all);
  EXPECT_THAT(Cairn({"record", "--heap", "--", "./program", "known"}).err,
              HasSubstr("another user can write"));
  EXPECT_TRUE(fs::is_empty(CachePath()));
}

}  // namespace
}  // namespace cairn::test
