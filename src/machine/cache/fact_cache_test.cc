#include "machine/cache/fact_cache.h"

#include <unistd.h>

#include <fstream>

#include "machine/cache/cached_namer.h"
#include "support/programs.h"

namespace cairn {
namespace {

namespace fs = std::filesystem;

class Facts : public test::InFolder {
 protected:
  std::vector<fs::path> EntryFiles() const {
    std::vector<fs::path> files;
    for (const auto& entry : fs::directory_iterator(Path("facts"))) {
      const fs::path name = entry.path().filename();
      if (name != "secret" && name != "tally") files.push_back(entry);
    }
    return files;
  }
  std::optional<std::string> KeyOfFile(const std::string& path) const {
    return cache_->KeyOf(MappedFile::Private(OpenRegularFile(path)));
  }

  std::unique_ptr<FactCache> cache_ = FactCache::Open(folder_);
};

TEST_F(Facts, AnEntryWithAnyByteChangedOrCutIsNotFound) {
  cache_->Write("key", AsBytes("some facts"));
  EXPECT_EQ(FactCache::Open(folder_)->Read("key"), "some facts");
  EXPECT_EQ(AsText(cache_->Map("key").bytes()), "some facts");
  const fs::path file = EntryFiles().at(0);
  const std::string whole = ReadFile(file).value();
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    ++changed[at];
    for (const std::string& bytes : {changed, whole.substr(0, at)}) {
      std::ofstream(file, std::ios::binary) << bytes;
      EXPECT_EQ(cache_->Read("key"), std::nullopt) << at;
      EXPECT_FALSE(cache_->Map("key")) << at;
    }
  }
}

TEST_F(Facts, AnEntryCountsOnlyUnderItsOwnKeyAndOwner) {
  cache_->Write("one", AsBytes("of one"));
  const fs::path one = EntryFiles().at(0);
  fs::rename(one, Path("aside"));
  cache_->Write("two", AsBytes("of two"));
  fs::copy(Path("aside"), EntryFiles().at(0), fs::copy_options::overwrite_existing);
  EXPECT_EQ(cache_->Read("two"), std::nullopt);
  fs::rename(Path("aside"), one);
  EXPECT_EQ(cache_->Read("one"), "of one");
  fs::permissions(one, fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(cache_->Read("one"), std::nullopt);
}

TEST_F(Facts, RootMakesNothingInAnotherUsersFolder) {
  SKIP_UNLESS(geteuid() == 0, "root");
  fs::create_directory(Path("home"));
  ASSERT_EQ(chown(Path("home").c_str(), 65534, 65534), 0);
  EXPECT_EQ(FactCache::Open(Path("home/.cache/cairn")), nullptr);
  EXPECT_TRUE(fs::is_empty(Path("home")));
}

TEST_F(Facts, KeysFollowContent) {
  const std::string key = KeyOfFile(Write("one", "same")).value();
  EXPECT_EQ(KeyOfFile(Write("two", "same")), key);
  EXPECT_NE(KeyOfFile(Write("one", "sane")), key);
  fs::permissions(Path("two"), fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(KeyOfFile(Path("two")), std::nullopt);
}

TEST_F(Facts, StaysWithinItsBound) {
  constexpr size_t kBound = 80'000;
  cache_ = FactCache::Open(folder_, kBound);
  for (int key = 0; key < 100; ++key)
    cache_->Write(std::to_string(key), AsBytes(std::string(kBound / 10, 'x')));
  cache_ = nullptr;
  size_t bytes = 0;
  for (const fs::path& file : EntryFiles()) bytes += fs::file_size(file);
  EXPECT_LE(bytes, kBound);
  EXPECT_GT(bytes, kBound / 2);
}

TEST_F(Facts, ManySmallRunsStayWithinItsBoundToo) {
  constexpr size_t kBound = 80'000;
  for (int key = 0; key < 200; ++key) {
    FactCache::Open(folder_, kBound)
        ->Write(std::to_string(key), AsBytes(std::string(kBound / 50, 'x')));
    size_t bytes = 0;
    for (const fs::path& file : EntryFiles()) bytes += fs::file_size(file);
    ASSERT_LE(bytes, kBound) << key;
  }
}

class MadeUpNamer : public Namer {
 public:
  explicit MadeUpNamer(std::string problem) : problem_(std::move(problem)) {}
  AddressNames Name(ModuleAddress address) override {
    return {{{"outer", "a.c", 1}, {std::to_string(address.value), "", 2}}, address - 1, true};
  }
  std::string Problem() const override { return problem_; }

 private:
  std::string problem_;
};

TEST_F(Facts, NamesAreReadOnlyOnceUnlessThereWasAProblem) {
  int opened = 0;
  bool is_unchanged = true;
  const auto name = [&](uint64_t address, const std::string& problem = "") {
    const auto open = [&] {
      ++opened;
      return std::make_unique<MadeUpNamer>(problem);
    };
    const AddressNames names = OpenCachedNamer(*cache_, "key", open, [&] {
                                 return is_unchanged;
                               })->Name(ModuleAddress(address));
    EXPECT_EQ(names.lines.at(0).file, "a.c");
    EXPECT_EQ(names.lines.at(1).function, std::to_string(address));
    EXPECT_EQ(names.lines.at(1).line, 2U);
    EXPECT_EQ(names.function_start, ModuleAddress(address - 1));
    EXPECT_TRUE(names.may_be_neighbours);
    return opened;
  };
  EXPECT_EQ(name(10, "a file is missing"), 1);
  EXPECT_EQ(name(10), 2);
  EXPECT_EQ(name(20), 3);
  EXPECT_EQ(name(10), 3);
  EXPECT_EQ(name(20), 3);
  is_unchanged = false;
  EXPECT_EQ(name(30), 4);
  EXPECT_EQ(name(30), 5);
}

}  // namespace
}  // namespace cairn
