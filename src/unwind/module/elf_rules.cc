#include "unwind/code/hints.h"
#include "unwind/dwarf/cfi_source.h"
#include "unwind/go/go_source.h"
#include "unwind/module/module_rules.h"
#include "unwind/sframe/sframe_source.h"

namespace cairn {
namespace {

// Looks for the debug file only when an address needs it.
class DebugFileSource : public RuleSource {
 public:
  explicit DebugFileSource(DebugImageFinder find) : find_(std::move(find)) {}

  std::optional<Rule> RuleAt(CodePoint point) override {
    if (const DebugImageFinder find = std::exchange(find_, nullptr)) {
      if (const ElfImage* image = find()) source_ = OpenDebugFrame(*image);
    }
    return source_ ? source_->RuleAt(point) : std::nullopt;
  }
  void ForEachRow(ModuleRange range, RowVisitor visit) override {
    if (source_) source_->ForEachRow(range, visit);
  }
  std::optional<ModuleRange> FunctionAt(ModuleAddress address) override {
    return source_ ? source_->FunctionAt(address) : std::nullopt;
  }
  void ForEachFunction(ModuleRange range, absl::FunctionRef<void(ModuleRange)> visit) override {
    if (source_) source_->ForEachFunction(range, visit);
  }
  bool is_from_other_file() const override { return source_ != nullptr; }

 private:
  DebugImageFinder find_;
  std::unique_ptr<RuleSource> source_;
};

ModuleRules::Setup SetupFor(const ElfImage& image, DebugImageFinder find_debug_image) {
  const Architecture* architecture = ArchitectureOf(image.machine());
  const auto open_tables = [&image, find = std::move(find_debug_image)](FrameSource source) {
    std::vector<std::unique_ptr<RuleSource>> tables;
    if (source == FrameSource::kGo) tables.push_back(OpenGoRules(image));
    if (source == FrameSource::kSframe) tables.push_back(OpenSframe(image));
    if (source == FrameSource::kCfi) {
      tables.push_back(OpenEhFrame(image));
      tables.push_back(OpenDebugFrame(image));
      tables.push_back(std::make_unique<DebugFileSource>(find));
    }
    return tables;
  };
  return {architecture, open_tables,
          [&image, architecture](code::Hints& hints) {
            hints = code::HintsFromElf(image, *architecture);
          },
          image.program_entry()};
}

}  // namespace

ModuleRules::ModuleRules(const ElfImage& image, const SourceList& sources,
                         DebugImageFinder find_debug_image)
    : ModuleRules(image, sources, SetupFor(image, std::move(find_debug_image))) {}

}  // namespace cairn
