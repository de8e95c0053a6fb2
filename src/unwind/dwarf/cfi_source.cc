#include "unwind/dwarf/cfi_source.h"

#include <dwarf.h>
#include <elf.h>

#include <algorithm>

#include "base/error.h"
#include "unwind/dwarf/cfi_program.h"
#include "unwind/dwarf/dwarf_expression.h"

namespace cairn {
namespace {

bool HasExpression(const Rule& rule) {
  return rule.cfa.IsExpression() || rule.return_address.IsExpression() ||
         std::ranges::any_of(rule.saved, [](auto& saved) { return saved.second.IsExpression(); });
}

class CfiSource : public FunctionTable {
 public:
  CfiSource(CfiEntries entries, const Architecture& architecture)
      : entries_(std::move(entries)), architecture_(architecture) {}

  void IndexByScanning() {
    std::vector<Entry> index;
    entries_.ForEachFde([&](uint64_t offset, const Fde& fde) {
      // The linker leaves the entries of discarded functions at address zero.
      if (fde.range.start.value != 0 && !fde.range.empty()) {
        index.push_back({fde.range.start, offset});
      }
    });
    SetEntries(std::move(index));
  }

  void IndexFromHeader(ByteReader table, uint64_t count, uint8_t encoding, ModuleAddress origin) {
    std::vector<Entry> index;
    index.reserve(std::min(count, table.remaining() / sizeof(uint64_t)));
    for (uint64_t i = 0; i < count; ++i) {
      const ModuleAddress start(ReadEncodedPointer(table, encoding, origin));
      const ModuleAddress fde(ReadEncodedPointer(table, encoding, origin));
      index.push_back({start, fde - entries_.address()});
    }
    SetEntries(std::move(index));
  }

 private:
  ModuleRange RangeOf(const Entry& entry) override {
    return entries_.ReadFde(entry.position).range;
  }

  void VisitRows(const Entry& entry, ModuleRange wanted, RowVisitor visit) override {
    RunCfiProgram(entries_.ReadFde(entry.position), architecture_, wanted,
                  [&](ModuleRange row, const Rule& rule) {
                    if (HasExpression(rule)) {
                      VisitSimplified(row.Within(wanted), rule, visit);
                    } else {
                      visit(row, rule);
                    }
                  });
  }

  void VisitSimplified(ModuleRange row, Rule rule, RowVisitor visit) const {
    rule.return_address = Simplify(rule.return_address, false, std::nullopt);
    for (auto& [number, formula] : rule.saved) formula = Simplify(formula, false, std::nullopt);
    const Formula cfa = rule.cfa;
    const auto cfa_at = [&](ModuleAddress pc) {
      return Simplify(cfa, true, KnownPc{architecture_.pc, pc});
    };
    constexpr uint64_t kMaxSplitBytes = 4 << 20;
    const bool depends_on_pc = cfa_at(row.start) != Simplify(cfa, true, std::nullopt);
    if (!depends_on_pc || row.size() > kMaxSplitBytes) {
      if (!depends_on_pc) rule.cfa = cfa_at(row.start);
      visit(row, rule);
      return;
    }
    for (ModuleAddress start = row.start, end; start < row.end; start = end) {
      rule.cfa = cfa_at(start);
      for (end = start + 1; end < row.end && cfa_at(end) == rule.cfa;) end = end + 1;
      visit({start, end}, rule);
    }
  }

  CfiEntries entries_;
  const Architecture& architecture_;
};

std::unique_ptr<RuleSource> OpenThroughHeader(const ElfImage& image, ModuleAddress address,
                                              const Architecture& architecture) {
  try {
    ByteReader header(image.BytesAt(address), ".eh_frame_hdr");
    const auto [version, frame_encoding, count_encoding, table_encoding] =
        header.Read<std::array<uint8_t, 4>>();
    if (version != 1) return nullptr;
    const ModuleAddress frames(ReadEncodedPointer(header, frame_encoding, address));
    auto source = std::make_unique<CfiSource>(
        CfiEntries(image.BytesAt(frames), frames, CfiEntries::Format::kEhFrame), architecture);
    if (count_encoding == DW_EH_PE_omit || table_encoding == DW_EH_PE_omit) {
      if (image.FindSection(".eh_frame") != nullptr) return nullptr;
      source->IndexByScanning();
    } else {
      const uint64_t count = ReadEncodedPointer(header, count_encoding, address);
      source->IndexFromHeader(header, count, table_encoding, address);
    }
    return source;
  } catch (const Error&) {
    return nullptr;
  }
}

std::unique_ptr<RuleSource> OpenSection(const ElfImage& image, std::string_view name,
                                        CfiEntries::Format format) {
  const Section* section = image.FindSection(name);
  const Architecture* architecture = ArchitectureOf(image.machine());
  if (section == nullptr || architecture == nullptr) return nullptr;
  auto source = std::make_unique<CfiSource>(
      CfiEntries(image.Contents(*section), section->range.start, format), *architecture);
  source->IndexByScanning();
  return source;
}

}  // namespace

std::unique_ptr<RuleSource> OpenEhFrame(const ElfImage& image) {
  const Architecture* architecture = ArchitectureOf(image.machine());
  const std::optional<ModuleRange> header = image.FindProgramHeader(PT_GNU_EH_FRAME);
  if (header && architecture != nullptr) {
    if (auto source = OpenThroughHeader(image, header->start, *architecture)) return source;
  }
  return OpenSection(image, ".eh_frame", CfiEntries::Format::kEhFrame);
}

std::unique_ptr<RuleSource> OpenDebugFrame(const ElfImage& image) {
  const char* name =
      image.FindSection(".zdebug_frame") != nullptr ? ".zdebug_frame" : ".debug_frame";
  return OpenSection(image, name, CfiEntries::Format::kDebugFrame);
}

}  // namespace cairn
