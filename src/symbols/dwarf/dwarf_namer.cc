#include "symbols/dwarf/dwarf_namer.h"

#include <absl/container/node_hash_map.h>
#include <dwarf.h>

#include <algorithm>

#include "base/error.h"
#include "symbols/debuginfod.h"
#include "symbols/dwarf/split_files.h"
#include "symbols/dwarf/unit_index.h"

namespace cairn {
namespace {

int DeclaredLine(Dwarf_Die die) {
  int line = 0;
  dwarf_decl_line(&die, &line);
  return line;
}

// The gold linker gives folded functions the same addresses, so the unit's table of lines has
// rows of each of them there.
bool HasRivalLines(std::span<const DieIndex::Span> functions) {
  return std::ranges::any_of(functions, [&](const DieIndex::Span& function) {
    return DeclaredLine(function.die) != DeclaredLine(functions.back().die);
  });
}

// Nothing in a binary tells an alias from a function of another unit that was folded into this
// one. But an alias is the public part of the inner name, as `open` is of `__libc_open64`.
bool LooksLikeAlias(std::string_view alias, std::string_view function) {
  alias.remove_prefix(std::min(alias.find_first_not_of('_'), alias.size()));
  return function.starts_with('_') && function.find(alias) != std::string_view::npos;
}

class LibdwNamer : public DwarfNamer {
 public:
  LibdwNamer(std::vector<std::string> owners, const SearchPaths& paths)
      : path_(owners.back()), split_files_(std::move(owners), paths) {}

  // The file into which dwz moved what several debug files share.
  bool OpenShared(const ElfImage& image, const SearchPaths& paths) {
    const std::optional<ModuleIdentity> link = SharedDebugLink(image);
    if (!link) return true;
    shared_image_ = FindSharedDebugImage(image, paths);
    if (!shared_image_) shared_image_ = DownloadDebugImage(link->build_id, link->path).image;
    if (shared_image_) return true;
    problem_ = fmt::format("its debug info needs the dwz file {}; give its folder with --symbols",
                           link->path);
    return false;
  }

  void Open(absl::FunctionRef<DwarfSections()> read_sections) {
    try {
      if (shared_image_) shared_.emplace(DwarfSections::Of(*shared_image_));
      file_.emplace(read_sections());
    } catch (const Error& error) {
      problem_ = fmt::format("the DWARF of {} is damaged: {}", path_, error.what());
      return;
    }
    if (shared_) dwarf_setalt(file_->get(), shared_->get());
    Dwarf_Die unit;
    for (Dwarf_CU* cu = nullptr;
         dwarf_get_units(file_->get(), cu, &cu, nullptr, nullptr, &unit, nullptr) == 0;) {
      units_.Add(unit, RangesOf(unit));
    }
    units_.Sort();
  }

  AddressNames Name(ModuleAddress address) override {
    AddressNames names;
    const std::span<const DieIndex::Span> units = units_.Find(address);
    if (units.empty()) return names;
    Dwarf_Die unit = units.back().die;
    const UnitIndex& index = IndexOf(unit);
    const std::span<const DieIndex::Span> functions = index.FunctionsAt(address);
    if (!functions.empty()) {
      Dwarf_Die function = functions.back().die;
      names.lines[0].function = index.NameOf(function);
      if (Dwarf_Addr start = 0; dwarf_entrypc(&function, &start) == 0) {
        names.function_start = ModuleAddress(start);
      }
      AddInlinedCalls(index, unit, index.InlinedCallsAt(function, address), names.lines);
    }
    if (!index.is_assembly() && HasRivalLines(functions)) return names;
    if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address.value)) {
      int number = 0;
      dwarf_lineno(line, &number);
      names.lines.back().file = FullPath(unit, dwarf_linesrc(line, nullptr, nullptr));
      names.lines.back().line = number;
    }
    return names;
  }

  AddressNames NameShared(ModuleAddress address, const std::string& preferred) override {
    AddressNames names = Name(address);
    std::string& function = names.lines.front().function;
    if (!function.empty() && function != preferred) {
      const UnitIndex& index = IndexOf(units_.Find(address).back().die);
      const bool is_alias = LooksLikeAlias(preferred, function) && !index.Defines(preferred);
      if (!is_alias && !index.is_assembly()) return names;
    }
    function = preferred;
    return names;
  }

  std::string Problem() const override { return problem_; }

 private:
  // Null if the unit's entries are in the binary, or cannot be found.
  std::unique_ptr<SplitUnit> OpenSplitUnit(Dwarf_Die unit) {
    const char* file = TextOf(unit, DW_AT_dwo_name);
    if (file == nullptr) file = TextOf(unit, DW_AT_GNU_dwo_name);
    if (file == nullptr || !file_) return nullptr;
    Skeleton skeleton{.root = unit, .sections = &file_->sections()};
    dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, nullptr, &skeleton.id, nullptr, nullptr);
    try {
      return split_files_.Open(skeleton, FullPath(unit, file));
    } catch (const Error& error) {
      if (problem_.empty()) problem_ = error.what();
      return nullptr;
    }
  }

  const UnitIndex& IndexOf(Dwarf_Die unit) {
    if (const auto known = indexes_.find(unit.addr); known != indexes_.end()) return known->second;
    return indexes_.try_emplace(unit.addr, unit, OpenSplitUnit(unit)).first->second;
  }

  static void AddInlinedCalls(const UnitIndex& index, Dwarf_Die unit,
                              const std::vector<Dwarf_Die>& calls, std::vector<SourceLine>& lines) {
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    for (const Dwarf_Die& call : calls) {
      std::string name = index.NameOf(call);
      if (name.empty()) continue;
      lines.back().file =
          FullPath(unit, dwarf_filesrc(files, NumberOf(call, DW_AT_call_file), nullptr, nullptr));
      lines.back().line = NumberOf(call, DW_AT_call_line);
      lines.push_back({std::move(name)});
    }
  }

  std::string path_;
  std::string problem_;
  SplitFiles split_files_;
  std::unique_ptr<ElfImage> shared_image_;
  std::optional<DwarfFile> shared_;
  std::optional<DwarfFile> file_;
  DieIndex units_;
  absl::node_hash_map<void*, UnitIndex> indexes_;
};

}  // namespace

std::unique_ptr<DwarfNamer> OpenDwarfNamer(const ElfImage& image, const std::string& binary_path,
                                           const SearchPaths& paths) {
  if (!HasDwarf(image)) return nullptr;
  std::vector<std::string> owners = {binary_path};
  if (image.path() != binary_path) owners.push_back(image.path());
  auto namer = std::make_unique<LibdwNamer>(std::move(owners), paths);
  if (namer->OpenShared(image, paths)) namer->Open([&] { return DwarfSections::Of(image); });
  return namer;
}

std::unique_ptr<DwarfNamer> OpenDwarfNamer(const PeImage& image) {
  if (image.FindSection(".debug_info") == nullptr) return nullptr;
  auto namer = std::make_unique<LibdwNamer>(std::vector{image.path()}, SearchPaths());
  namer->Open([&] {
    return DwarfSections::From([&](const std::string& name) {
      const PeSection* section = image.FindSection(name);
      return section != nullptr ? section->bytes : Bytes();
    });
  });
  return namer;
}

}  // namespace cairn
