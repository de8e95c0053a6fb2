#include "unwind/go/go_source.h"

#include "binary/go_table.h"
#include "unwind/x86_64/go_frames.h"

namespace cairn {
namespace {

class GoSource : public FunctionTable {
 public:
  GoSource(const ElfImage& image, std::unique_ptr<GoTable> table)
      : table_(std::move(table)), frames_(image, *table_) {
    std::vector<Entry> entries;
    for (size_t index = 0; index < table_->size(); ++index) {
      entries.push_back({table_->StartOf(index), index});
    }
    SetEntries(std::move(entries));
  }

 private:
  // The C functions that it lists have no frame sizes, and are left to other sources.
  ModuleRange RangeOf(const Entry& entry) override {
    const GoFunction function = table_->FunctionAt(entry.position);
    return function.frame_sizes != 0 ? function.range : ModuleRange();
  }

  void VisitRows(const Entry& entry, ModuleRange /*wanted*/, RowVisitor visit) override {
    frames_.VisitRows(table_->FunctionAt(entry.position), visit);
  }

  std::unique_ptr<GoTable> table_;
  x86_64::GoFrames frames_;
};

}  // namespace

std::unique_ptr<RuleSource> OpenGoRules(const ElfImage& image) {
  std::unique_ptr<GoTable> table =
      image.machine() == Machine::kAmd64 ? GoTable::Open(image) : nullptr;
  return table ? std::make_unique<GoSource>(image, std::move(table)) : nullptr;
}

}  // namespace cairn
