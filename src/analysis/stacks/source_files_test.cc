#include "analysis/stacks/source_files.h"

#include <gmock/gmock.h>

#include <deque>

namespace cairn {
namespace {

using testing::ElementsAre;

class SourceFileNames : public testing::Test {
 protected:
  SourceFiles Files(const std::vector<std::string>& paths) {
    SourceFiles files;
    for (const std::string& path : paths)
      files.push_back(&kept_.emplace_back(ModuleIdentity{ModuleKind::kPython, path}));
    return files;
  }

 private:
  std::deque<ModuleIdentity> kept_;
};

TEST_F(SourceFileNames, TakeOnlyTheFoldersThatTheyNeed) {
  EXPECT_THAT(
      DistinctNames(Files({"/r/shop/views.py", "/r/blog/views.py", "/r/myviews.py",
                           "/r/json/__init__.py", "/a/x/util.py", "/b/x/util.py", "<string>", ""})),
      ElementsAre("shop/views.py", "blog/views.py", "myviews.py", "json/__init__.py", "a/x/util.py",
                  "b/x/util.py", "<string>", ""));
}

TEST_F(SourceFileNames, PairByPathThenByEnding) {
  EXPECT_THAT(PairFiles(Files({"/1/views.py", "/1/shop/views.py"}), Files({"/1/shop/views.py"})),
              ElementsAre(std::nullopt, 0));
  EXPECT_THAT(PairFiles(Files({"/1/views.py", "/1/shop/views.py"}),
                        Files({"/2/shop/views.py", "/2/views.py"})),
              ElementsAre(1, 0));
  EXPECT_THAT(PairFiles(Files({"/a.py", "/b.py"}), Files({"/c.py"})),
              ElementsAre(std::nullopt, std::nullopt));
}

}  // namespace
}  // namespace cairn
