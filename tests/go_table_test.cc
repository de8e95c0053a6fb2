#include "binary/go_table.h"

#include "support/programs.h"

namespace cairn::test {
namespace {

using GoTables = InFolder;

Words InlinedCallsIn(const ElfImage& image) {
  const std::unique_ptr<GoTable> table = GoTable::Open(image);
  Words names;
  for (size_t index = 0; index < table->size(); ++index) {
    const GoFunction function = table->FunctionAt(index);
    if (!function.name.starts_with("main.")) continue;
    for (ModuleAddress at = function.range.start; at < function.range.end; at = at + 1) {
      if (const auto call = table->InlinedAt(function, at)) names.emplace_back(call->name);
    }
  }
  return names;
}

// Go 1.27 puts three more words before `gofunc`, and keeps the table's magic number.
TEST_F(GoTables, InlinedCallsAreFoundWhenTheModulesFieldsMove) {
  NEEDS_TOOL("go-latest");
  Must({"go-latest", "build", "-o", "program", SourcePath("tests/programs/go/pure.go")});
  const std::unique_ptr<ElfImage> image = ElfImage::Open(Path("program"));
  const Words expected = InlinedCallsIn(*image);
  ASSERT_THAT(expected, testing::Contains("main.foldedIn"));

  const Section* module = image->FindSection(".go.module");
  ASSERT_NE(module, nullptr);
  const size_t start = image->BytesAt(module->range.start).data() - image->file_bytes().data();
  constexpr size_t kWord = sizeof(uint64_t);
  std::string moved = Read("program");
  moved.erase(start + module->range.size() - 3 * kWord, 3 * kWord);
  moved.insert(start + 38 * kWord, 3 * kWord, '\0');
  EXPECT_EQ(InlinedCallsIn(*ElfImage::Open(Write("moved", moved))), expected);
}

}  // namespace
}  // namespace cairn::test
