#include "formats/firefox/categories.h"
#include "formats/firefox/frames.h"
#include "formats/foreign_frames.h"
#include "formats/text_input.h"

namespace cairn::firefox {
namespace {

// From versions 71 and 75, these bits say which of a row's cells count.
enum FrameFlag : uint8_t {
  kInlined = 1,
  kHasAddress = 2,
  kHasCategory = 4,
  kHasSymbol = 8,
  kHasLine = 16
};
enum FunctionFlag : uint8_t { kIsJs = 1, kHasResource = 4, kHasSource = 8 };

std::optional<uint64_t> Cell(const Numbers& column, size_t row, const Numbers& flags,
                             uint64_t flag) {
  return (flags.Index(row).value_or(flag) & flag) != 0 ? column.Index(row) : std::nullopt;
}

bool IsSet(const Numbers& column, size_t row, const Numbers& flags, uint64_t flag) {
  return flags.empty() ? column[row] > 0 : (flags.Index(row).value_or(0) & flag) != 0;
}

class Processed : public FrameTable {
 public:
  Processed(Value profile, Value tables, const StringTable& strings, Libraries& libraries)
      : builder_(libraries.builder()),
        strings_(strings),
        libraries_(libraries),
        libs_((tables["libs"] ? tables : profile)["libs"].Items()),
        frames_(tables["frameTable"]),
        functions_(tables["funcTable"]),
        resource_libs_(ColumnOf(tables["resourceTable"], "lib")),
        resource_names_(ColumnOf(tables["resourceTable"], "name")),
        symbol_starts_(ColumnOf(tables["nativeSymbols"], "address")),
        source_names_(ColumnOf(profile["shared"]["sources"], "filename")) {
    for (const Value category : profile["meta"]["categories"].Items()) {
      const auto* known =
          std::ranges::find(kCategories, category["name"].Text(), &CategoryText::name);
      category_meanings_.push_back(
          static_cast<Category>(known != kCategories.end() ? known - kCategories.begin() : 0));
    }
  }

  size_t size() const override { return frame_functions_.size(); }

  FrameRow Describe(size_t row) override {
    const size_t function = CheckedIndex(frame_functions_.Index(row), names_.size(), "funcTable");
    const std::string_view name = strings_.At(names_.Index(function));
    const auto resource = Cell(resources_, function, function_flags_, kHasResource);
    const auto line = static_cast<uint32_t>(Cell(lines_, row, frame_flags_, kHasLine).value_or(0));
    if (IsSet(is_js_, function, function_flags_, kIsJs)) {
      return ScriptFrame(builder_, name, FileOf(function), line);
    }
    const std::optional<uint64_t> address = Cell(addresses_, row, frame_flags_, kHasAddress);
    const Category category = CategoryOf(row);
    const std::optional<ModuleId> module = ModuleOf(row, resource, category);
    if (!module && (!address || ParseAddress(name))) return BareFrame(builder_, name);

    FrameRow described{{.module = module ? *module : NamelessModule(builder_)}};
    Frame& frame = described.frame;
    frame.flags =
        (address ? 0 : Frame::kNoAddress) | (category == Category::kGrafted ? Frame::kGrafted : 0);
    if (address) frame.address = libraries_.AddressOf(frame.module, *address);
    if (address && (name.empty() || ParseAddress(name))) return described;
    const bool inlined = IsSet(inline_depths_, row, frame_flags_, kInlined);
    described.line = {FunctionOf(row, function, frame.module, inlined),
                      builder_.String(FileOf(function)), line, inlined};
    return described;
  }

 private:
  Category CategoryOf(size_t row) const {
    const uint64_t index = Cell(categories_, row, frame_flags_, kHasCategory).value_or(UINT64_MAX);
    return index < category_meanings_.size() ? category_meanings_[index] : Category::kOther;
  }

  std::optional<ModuleId> ModuleOf(size_t row, std::optional<uint64_t> resource,
                                   Category category) {
    ModuleKind kind = category == Category::kKernel ? ModuleKind::kKernel : ModuleKind::kFile;
    if (category == Category::kJit) kind = ModuleKind::kGenerated;
    for (const Language& language : kLanguages) {
      if (category == firefox::CategoryOf(language)) kind = language.kind;
    }
    std::optional<uint64_t> lib = frame_libs_.Index(row);
    if (!lib && resource) lib = resource_libs_.Index(*resource);
    if (!lib && !resource) return std::nullopt;
    if (!lib)
      return builder_.AddModule({kind, std::string(strings_.At(resource_names_.Index(*resource)))});
    const auto [entry, added] = modules_.try_emplace({*lib, kind});
    if (added)
      entry->second = libraries_.ModuleOf(libs_[CheckedIndex(lib, libs_.size(), "libs")], kind);
    return entry->second;
  }

  FunctionId FunctionOf(size_t row, size_t function, ModuleId module, bool inlined) {
    const auto [entry, added] = function_ids_.try_emplace({function, module, inlined});
    if (!added) return entry->second;
    const auto symbol = inlined ? std::nullopt : Cell(symbols_, row, frame_flags_, kHasSymbol);
    const auto start = symbol ? symbol_starts_.Index(*symbol) : std::nullopt;
    return entry->second =
               builder_.AddFunction(TidyFunctionName(strings_.At(names_.Index(function))), module,
                                    start ? libraries_.AddressOf(module, *start) : ModuleAddress());
  }

  std::string_view FileOf(size_t function) const {
    const auto source = Cell(sources_, function, function_flags_, kHasSource);
    return strings_.At(source ? source_names_.Index(*source) : file_names_.Index(function));
  }

  ProfileBuilder& builder_;
  const StringTable& strings_;
  Libraries& libraries_;
  std::vector<Value> libs_;
  std::vector<Category> category_meanings_;
  absl::flat_hash_map<std::pair<uint64_t, ModuleKind>, ModuleId> modules_;
  absl::flat_hash_map<std::tuple<size_t, ModuleId, bool>, FunctionId> function_ids_;

  Value frames_;
  Numbers frame_flags_ = ColumnOf(frames_, "flags");
  Numbers frame_functions_ = ColumnOf(frames_, "func");
  Numbers frame_libs_ = ColumnOf(frames_, "lib");
  Numbers addresses_ = ColumnOf(frames_, "address");
  Numbers inline_depths_ = ColumnOf(frames_, "inlineDepth");
  Numbers categories_ = ColumnOf(frames_, "category");
  Numbers symbols_ = ColumnOf(frames_, "nativeSymbol");
  Numbers lines_ = ColumnOf(frames_, "line");

  Value functions_;
  Numbers function_flags_ = ColumnOf(functions_, "flags");
  Numbers names_ = ColumnOf(functions_, "name");
  Numbers is_js_ = ColumnOf(functions_, "isJS");
  Numbers resources_ = ColumnOf(functions_, "resource");
  Numbers file_names_ = ColumnOf(functions_, "fileName");
  Numbers sources_ = ColumnOf(functions_, "source");

  Numbers resource_libs_;
  Numbers resource_names_;
  Numbers symbol_starts_;
  Numbers source_names_;
};

}  // namespace

std::unique_ptr<FrameTable> ProcessedFrames(Value profile, Value tables, const StringTable& strings,
                                            Libraries& libraries) {
  return std::make_unique<Processed>(profile, tables, strings, libraries);
}

}  // namespace cairn::firefox
