#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <random>

#include "support/programs.h"
#include "symbols/go_namer.h"
#include "unwind/go/go_source.h"

namespace cairn::test {
namespace {

// Go's own formatter, which every installation has.
class StockGoProgram : public InFolder {
 protected:
  void SetUp() override {
    NEEDS_TOOL("go");
    const std::string root = Must({"go", "env", "GOROOT"});
    image_ = ElfImage::Open(std::string(absl::StripAsciiWhitespace(root)) + "/bin/gofmt");
  }
  ModuleAddress AnyCode() {
    const ModuleRange text = image_->FindSection(".text")->range;
    return text.start + random_() % text.size();
  }

  std::unique_ptr<ElfImage> image_;
  std::mt19937 random_;
};

TEST_F(StockGoProgram, NamesAgreeWithGosOwnTool) {
  const std::unique_ptr<Namer> namer = OpenGoNamer(*image_);
  ASSERT_TRUE(namer);
  std::string addresses;
  std::string expected;
  for (int count = 0; count < 500; ++count) {
    const ModuleAddress address = AnyCode();
    const std::vector<SourceLine> lines = namer->Name(address).lines;
    if (lines.back().line == 0) continue;  // Padding.
    addresses += fmt::format("{:#x}\n", address.value);
    expected += fmt::format("{}\n{}:{}\n", lines[0].function, lines.back().file, lines.back().line);
  }
  Write("addresses", addresses);
  EXPECT_GT(std::ranges::count(addresses, '\n'), 400);
  EXPECT_EQ(Must({"sh", "-c", "go tool addr2line $0 <addresses", image_->path()}), expected);
}

TEST_F(StockGoProgram, DamagedTableCostsOnlyItsOwnFunctions) {
  const ModuleRange table = image_->FindSection(".gopclntab")->range;
  const size_t offset = image_->BytesAt(table.start).data() - image_->file_bytes().data();
  size_t named = 0;
  for (int round = 0; round < 20; ++round) {
    MappedFile copy = MappedFile::CopyOf(image_->file_bytes());
    const size_t reach = round % 2 == 0 ? table.size() : 80;
    for (size_t hits = reach / 50; hits > 0; --hits)
      copy.data()[offset + random_() % reach] = random_();
    const ElfImage damaged(std::move(copy), "damaged");
    const std::unique_ptr<Namer> namer = OpenGoNamer(damaged);
    const std::unique_ptr<RuleSource> rules = OpenGoRules(damaged);
    for (int count = 0; count < 200; ++count) {
      const ModuleAddress address = AnyCode();
      if (rules) rules->RuleAt({address});
      if (namer && namer->Name(address).function_start) ++named;
    }
  }
  EXPECT_GT(named, 500);
}

}  // namespace
}  // namespace cairn::test
