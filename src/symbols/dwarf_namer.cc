#include "symbols/dwarf_namer.h"

#include <absl/container/flat_hash_map.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "symbols/debuginfod.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_parts.h"

namespace cairn {
namespace {

constexpr int kMaxNesting = 256;

struct DwarfCloser {
  void operator()(Dwarf* dwarf) const { dwarf_end(dwarf); }
};
using DwarfHandle = std::unique_ptr<Dwarf, DwarfCloser>;

// Finds the entry whose code holds an address. libdw's own search needs .debug_aranges, which
// clang leaves out, and reads a whole unit for each address.
class DieIndex {
 public:
  void Add(Dwarf_Die die) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
      // The linker moves discarded code to address zero or one.
      if (start > 1 && start < end) spans_.push_back({start, end, die});
    }
  }
  void Sort() { std::ranges::stable_sort(spans_, {}, &Span::start); }

  Dwarf_Die* Find(uint64_t address) {
    const auto next = std::ranges::upper_bound(spans_, address, {}, &Span::start);
    return next != spans_.begin() && address < next[-1].end ? &next[-1].die : nullptr;
  }

 private:
  struct Span {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
  };
  std::vector<Span> spans_;
};

template <typename Visit>
void ForEachChild(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0;
       status = dwarf_siblingof(&child, &child)) {
    if (!visit(child)) return;
  }
}

const char* Text(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

Dwarf_Word Number(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
  return number;
}

std::string FullPath(Dwarf_Die* unit, const char* file) {
  if (file == nullptr) return "";
  const char* folder = Text(unit, DW_AT_comp_dir);
  const bool complete = file[0] == '/' || folder == nullptr || folder[0] != '/';
  return complete ? file : std::string(folder) + "/" + file;
}

class DwarfNamer : public Namer {
 public:
  DwarfNamer(const ElfImage& image, SearchPaths paths)
      : image_(image), paths_(std::move(paths)), problem_(CheckCompression(image)) {
    if (!problem_.empty() || !OpenShared()) return;
    dwarf_.reset(dwarf_begin_elf(image.elf(), DWARF_C_READ, nullptr));
    if (!dwarf_) {
      problem_ = fmt::format("the DWARF of {} is damaged: {}", image.path(), dwarf_errmsg(-1));
      return;
    }
    if (shared_) dwarf_setalt(dwarf_.get(), shared_.get());
    Dwarf_Die unit;
    for (Dwarf_CU* cu = nullptr;
         dwarf_get_units(dwarf_.get(), cu, &cu, nullptr, nullptr, &unit, nullptr) == 0;) {
      units_.Add(unit);
    }
    units_.Sort();
  }

  AddressNames Name(ModuleAddress address) override {
    AddressNames names;
    Dwarf_Die* unit = units_.Find(address.value);
    if (unit == nullptr) return names;
    if (Dwarf_Die* function = FunctionsOf(*unit).Find(address.value)) {
      names.lines[0].function = NameOf(*function);
      if (Dwarf_Addr start = 0; dwarf_entrypc(function, &start) == 0) {
        names.function_start = ModuleAddress(start);
      }
      AddInlinedCalls(*function, unit, address, names.lines);
    }
    if (Dwarf_Line* line = dwarf_getsrc_die(unit, address.value)) {
      int number = 0;
      dwarf_lineno(line, &number);
      names.lines.back().file = FullPath(unit, dwarf_linesrc(line, nullptr, nullptr));
      names.lines.back().line = number;
    }
    return names;
  }

  std::string Problem() const override { return problem_; }

 private:
  // Without the file, libdw would look for it by itself, and open whatever has its path.
  bool OpenShared() {
    const std::optional<ModuleIdentity> link = SharedDebugLink(image_);
    if (!link) return true;
    shared_image_ = FindSharedDebugImage(image_, paths_);
    if (!shared_image_) shared_image_ = DownloadDebugImage(link->build_id, link->path).image;
    if (shared_image_) shared_.reset(dwarf_begin_elf(shared_image_->elf(), DWARF_C_READ, nullptr));
    if (shared_) return true;
    problem_ = fmt::format("its debug info needs the dwz file {}; give its folder with --symbols",
                           link->path);
    return false;
  }

  // The unit itself, unless its entries are in a .dwo file.
  Dwarf_Die EntriesOf(Dwarf_Die unit) {
    const char* file = Text(&unit, DW_AT_dwo_name);
    if (file == nullptr) file = Text(&unit, DW_AT_GNU_dwo_name);
    if (file == nullptr) return unit;
    const std::string path = FullPath(&unit, file);
    std::string problem = CheckSplitFile(path, image_, paths_);
    Dwarf_Die split{};
    if (problem.empty()) {
      dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
      if (split.addr != nullptr) return split;
      problem = fmt::format("the split DWARF file {} is of another build", path);
    }
    if (problem_.empty()) problem_ = problem;
    return unit;
  }

  DieIndex& FunctionsOf(Dwarf_Die unit) {
    const auto [entry, added] = functions_.try_emplace(unit.addr);
    if (added) {
      IndexScope(EntriesOf(unit), nullptr, 0, entry->second);
      entry->second.Sort();
    }
    return entry->second;
  }

  // NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxNesting.
  void IndexScope(Dwarf_Die scope, const std::string* prefix, int depth, DieIndex& index) {
    if (depth == kMaxNesting) return;
    ForEachChild(scope, [&](Dwarf_Die child) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_subprogram) {
        index.Add(child);
        if (prefix != nullptr && dwarf_hasattr(&child, DW_AT_linkage_name) == 0) {
          prefix_of_[child.addr] = prefix;
        }
      }
      if (dwarf_haschildren(&child) <= 0) return true;
      if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_module) {
        IndexScope(child, prefix, depth + 1, index);
      } else if (tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
                 tag == DW_TAG_structure_type || tag == DW_TAG_union_type) {
        const char* name = dwarf_diename(&child);
        if (name == nullptr) name = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
        prefixes_.push_back((prefix != nullptr ? *prefix : "") + name + "::");
        IndexScope(child, &prefixes_.back(), depth + 1, index);
      }
      return true;
    });
  }

  std::string NameOf(Dwarf_Die die) {
    const char* symbol = Text(&die, DW_AT_linkage_name);
    if (symbol == nullptr) symbol = Text(&die, DW_AT_MIPS_linkage_name);
    if (symbol != nullptr && (std::string_view(symbol).starts_with("_Z") ||
                              std::string_view(symbol).starts_with("_R"))) {
      return FunctionName(symbol);
    }
    const char* name = Text(&die, DW_AT_name);
    if (name == nullptr) return "";
    for (const unsigned link : {DW_AT_abstract_origin, DW_AT_specification}) {
      Dwarf_Attribute attribute;
      if (dwarf_attr(&die, link, &attribute) != nullptr) dwarf_formref_die(&attribute, &die);
    }
    const auto prefix = prefix_of_.find(die.addr);
    return prefix != prefix_of_.end() ? *prefix->second + name : name;
  }

  void AddInlinedCalls(Dwarf_Die scope, Dwarf_Die* unit, ModuleAddress address,
                       std::vector<SourceLine>& lines) {
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(unit, &files, nullptr);
    bool found = true;
    for (int depth = 0; found && depth < kMaxNesting; ++depth) {
      found = false;
      ForEachChild(scope, [&](Dwarf_Die child) {
        const int tag = dwarf_tag(&child);
        found = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
                dwarf_haspc(&child, address.value) > 0;
        if (found) scope = child;
        return !found;
      });
      if (!found || dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
      std::string name = NameOf(scope);
      if (name.empty()) continue;
      lines.back().file =
          FullPath(unit, dwarf_filesrc(files, Number(&scope, DW_AT_call_file), nullptr, nullptr));
      lines.back().line = Number(&scope, DW_AT_call_line);
      lines.push_back({std::move(name)});
    }
  }

  const ElfImage& image_;
  SearchPaths paths_;
  std::string problem_;
  std::unique_ptr<ElfImage> shared_image_;
  DwarfHandle shared_;
  DwarfHandle dwarf_;
  DieIndex units_;
  absl::flat_hash_map<void*, DieIndex> functions_;
  // A function that has no mangled name gets its namespaces from the scopes around it.
  std::deque<std::string> prefixes_;
  absl::flat_hash_map<void*, const std::string*> prefix_of_;
};

}  // namespace

std::unique_ptr<Namer> OpenDwarfNamer(const ElfImage& image, const SearchPaths& paths) {
  return HasDwarf(image) ? std::make_unique<DwarfNamer>(image, paths) : nullptr;
}

}  // namespace cairn
