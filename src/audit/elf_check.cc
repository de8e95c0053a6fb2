#include "audit/elf_check.h"

#include <elf.h>

#include <algorithm>
#include <filesystem>

#include "audit/references.h"
#include "base/error.h"
#include "base/text.h"
#include "binary/go_table.h"
#include "binary/plt.h"
#include "symbols/elf_namer.h"
#include "unwind/code/audit.h"

namespace cairn {
namespace {

std::unique_ptr<GoTable> GoTableIfSound(const ElfImage& image) {
  try {
    return GoTable::Open(image);
  } catch (const Error&) {
    return nullptr;
  }
}

class ElfCheck : public BinaryCheck {
 public:
  ElfCheck(std::unique_ptr<ElfImage> image, SearchPaths paths)
      : image_(std::move(image)),
        paths_(std::move(paths)),
        debug_(HasDwarf(*image_) ? nullptr : FindDebugImage(*image_, paths_)),
        go_table_(GoTableIfSound(*image_)),
        rules_(*image_, SourceList::Parse("cfi,code"), [this] { return debug_.get(); }) {
    rules_.AuditOnlyOnRequest();
    rules_.tables().LoadAll();
  }

  std::vector<Finding> CheckAll() override {
    const References references = FindReferencesToGaps(rules_);
    const ModuleRange all = image_->CodeExtent();
    std::vector<Finding> findings;
    rules_.tables().ForEachFunction(all, [&](ModuleRange function) {
      if (auto finding = Wrong(function)) findings.push_back(*std::move(finding));
    });
    code::CodeSource& derived = rules_.DerivedRules();
    const std::vector<ModuleRange> functions = FindFunctionsInGaps(rules_, references);
    const absl::flat_hash_set<ModuleAddress> start_up = StartUpCode(functions, references);
    for (const ModuleRange function : functions) {
      Finding& finding = findings.emplace_back(Missing(function));
      if (!start_up.contains(function.start)) continue;
      finding.is_note = true;
      finding.detail = "start-up code of the toolchain";
    }
    for (const ModuleAddress address : references.executed) {
      const std::optional<Instruction> first = rules_.Code().Decode(address);
      if (first && !first->is_padding && !derived.rows().Covers(address))
        findings.push_back(Missing(first->range));
    }
    std::ranges::stable_sort(findings, {},
                             [](const Finding& finding) { return finding.range.start; });
    const auto start_of = [](const Finding& finding) { return finding.range.start; };
    findings.erase(std::ranges::unique(findings, {}, start_of).begin(), findings.end());
    return findings;
  }

  std::optional<Finding> CheckAt(ModuleAddress address) override {
    // Go's compiler describes its frames in a table of its own, and takes no directives.
    if (go_table_ && go_table_->Find(address)) return std::nullopt;
    if (const auto function = rules_.TableFunctionAt(address)) return Wrong(*function);
    if (image_->CodeAt(address).empty()) return std::nullopt;
    if (!rules_.FunctionAt(address)) rules_.RuleAt({address});
    return Missing(rules_.FunctionAt(address).value_or(ModuleRange{address, address + 1}));
  }

 private:
  Finding Describe(Finding::Problem problem, ModuleRange range, std::string detail) {
    if (!namer_) namer_ = std::make_unique<ElfNamer>(*image_, debug_.get(), paths_);
    const SourceLine outer = namer_->Name(range.start).lines.front();
    Finding finding{problem, range, outer.function, outer.file, std::move(detail)};
    finding.line = outer.line;
    NameAndFingerprint(finding, std::filesystem::path(image_->path()).filename().string(), *image_,
                       rules_.architecture());
    for (const Section& section : image_->sections()) {
      if (!IsPlt(section) || !section.range.Contains(range.start)) continue;
      finding.is_note = true;
      finding.detail = "a stub of the linker";
    }
    return finding;
  }

  Finding Missing(ModuleRange function) {
    Finding finding = Describe(Finding::Problem::kMissing, function, "it has no unwind info");
    AddCfiFix(finding, rules_.DerivedRules().rows(), *image_, rules_.architecture());
    return finding;
  }

  std::optional<Finding> Wrong(ModuleRange function) {
    code::DerivedRows rows;
    std::vector<code::Correction> corrections =
        code::Audit(rules_.Code(), rules_.tables(), function, &rows);
    if (corrections.empty()) return std::nullopt;
    const bool frame = std::ranges::any_of(corrections, &code::Correction::frame_is_wrong);
    std::erase_if(corrections, [&](const auto& found) { return found.frame_is_wrong != frame; });
    Finding finding = Describe(Finding::Problem::kWrong, function,
                               fmt::format("its unwind info misplaces {} at {}, first at {:#x}",
                                           frame ? "the return address" : "a saved register",
                                           Counted(corrections.size(), "instruction"),
                                           corrections.front().instruction.start.value));
    Grade(finding, corrections, *image_, rules_.architecture());
    AddCfiFix(finding, rows, *image_, rules_.architecture());
    return finding;
  }

  // Where DT_INIT, DT_FINI and their arrays point. All other pointers to code go to `others`.
  std::vector<ModuleAddress> StartUpRoots(std::vector<ModuleAddress>& others) const {
    std::vector<ModuleAddress> roots;
    std::vector<ModuleRange> arrays;
    for (const int64_t tag : {DT_INIT, DT_FINI}) {
      if (const auto address = image_->FindDynamicEntry(tag)) roots.emplace_back(*address);
    }
    for (const Section& section : image_->sections()) {
      if (section.name == ".init" || section.name == ".fini") roots.push_back(section.range.start);
      if (section.type != SHT_INIT_ARRAY && section.type != SHT_FINI_ARRAY &&
          section.type != SHT_PREINIT_ARRAY)
        continue;
      arrays.push_back(section.range);
      for (ByteReader in(image_->Contents(section), "an array");
           in.remaining() >= sizeof(uint64_t);) {
        roots.emplace_back(in.Read<uint64_t>());
      }
    }
    for (const Relocation& relocation : ReadRelocations(*image_)) {
      const bool in_array =
          std::ranges::any_of(arrays, [&](auto array) { return array.Contains(relocation.slot); });
      (in_array ? roots : others).push_back(relocation.target);
    }
    return roots;
  }

  // The starts of those functions that the addresses lead to.
  absl::flat_hash_set<ModuleAddress> Reachable(std::vector<ModuleAddress> pending,
                                               const std::vector<ModuleRange>& functions) {
    absl::flat_hash_set<ModuleAddress> reached;
    while (!pending.empty()) {
      const ModuleAddress address = pending.back();
      pending.pop_back();
      const auto next = std::ranges::upper_bound(functions, address, {}, &ModuleRange::start);
      if (next == functions.begin() || !next[-1].Contains(address) ||
          !reached.insert(next[-1].start).second)
        continue;
      for (ModuleAddress at = next[-1].start; at < next[-1].end;) {
        const std::optional<Instruction> instruction = rules_.Code().Decode(at);
        if (instruction) pending.push_back(instruction->target);
        at = instruction ? instruction->range.end : at + 1;
      }
    }
    return reached;
  }

  absl::flat_hash_set<ModuleAddress> StartUpCode(const std::vector<ModuleRange>& functions,
                                                 const References& references) {
    std::vector<ModuleAddress> others;
    absl::flat_hash_set<ModuleAddress> start_up = Reachable(StartUpRoots(others), functions);
    others.insert(others.end(), references.executed.begin(), references.executed.end());
    for (const ElfSymbol& symbol : ReadCodeSymbols(*image_, SHT_DYNSYM))
      others.push_back(symbol.address);
    // The C library calls these two itself in a static program, and older linkers export them.
    for (const std::string_view name : {".init", ".fini"}) {
      if (const Section* section = image_->FindSection(name))
        std::erase(others, section->range.start);
    }
    for (const ModuleAddress start : Reachable(std::move(others), functions)) start_up.erase(start);
    return start_up;
  }

  std::unique_ptr<ElfImage> image_;
  SearchPaths paths_;
  std::unique_ptr<ElfImage> debug_;
  std::unique_ptr<GoTable> go_table_;
  ModuleRules rules_;
  std::unique_ptr<Namer> namer_;
};

}  // namespace

std::unique_ptr<ElfImage> OpenCheckableElf(const std::string& path) {
  std::unique_ptr<ElfImage> image = ElfImage::Open(path);
  if (image->truncated()) Fail("{} is cut short: its headers describe more than it holds", path);
  if (ArchitectureOf(image->machine()) == nullptr)
    Fail("{} is for a processor that Cairn cannot check", path);
  const Section* text = image->FindSection(".text");
  if (text != nullptr && text->type == SHT_NOBITS)
    Fail("{} holds only debug info; give the binary itself", path);
  if (image->segments().empty()) Fail("{} is not linked; give a program or a shared library", path);
  return image;
}

std::unique_ptr<BinaryCheck> CheckElf(std::unique_ptr<ElfImage> image, const SearchPaths& paths) {
  return std::make_unique<ElfCheck>(std::move(image), paths);
}

}  // namespace cairn
