#include "symbols/go_namer.h"

#include <algorithm>

#include "base/error.h"
#include "binary/go_table.h"

namespace cairn {
namespace {

class GoNamer : public Namer {
 public:
  explicit GoNamer(std::unique_ptr<GoTable> table) : table_(std::move(table)) {}

  AddressNames Name(ModuleAddress address) override {
    try {
      // Go's linker also lists the C functions that it placed, with less than their symbols tell.
      const std::optional<GoFunction> function = table_->Find(address);
      if (!function || function->frame_sizes == 0) return {};
      return {LinesAt(*function, address), function->range.start};
    } catch (const Error&) {
      return {};
    }
  }

 private:
  std::vector<SourceLine> LinesAt(const GoFunction& function, ModuleAddress address) const {
    constexpr size_t kMostInlined = 256;
    std::vector<SourceLine> lines;
    for (;;) {
      const auto inlined =
          lines.size() < kMostInlined ? table_->InlinedAt(function, address) : std::nullopt;
      lines.push_back({std::string(inlined ? inlined->name : function.name),
                       std::string(table_->FileAt(function, address)),
                       table_->LineAt(function, address)});
      if (!inlined) break;
      address = inlined->call;
    }
    std::ranges::reverse(lines);
    return lines;
  }

  std::unique_ptr<GoTable> table_;
};

}  // namespace

std::unique_ptr<Namer> OpenGoNamer(const ElfImage& image) {
  std::unique_ptr<GoTable> table = GoTable::Open(image);
  return table ? std::make_unique<GoNamer>(std::move(table)) : nullptr;
}

}  // namespace cairn
