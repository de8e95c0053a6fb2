// LLVM's sessions abort on a damaged file, so this uses the streams below them, which report it.
#include "pdb/llvm_pdb_file.h"

#include <llvm/DebugInfo/CodeView/DebugChecksumsSubsection.h>
#include <llvm/DebugInfo/CodeView/DebugInlineeLinesSubsection.h>
#include <llvm/DebugInfo/CodeView/DebugLinesSubsection.h>
#include <llvm/DebugInfo/CodeView/SymbolDeserializer.h>
#include <llvm/DebugInfo/CodeView/TypeDeserializer.h>
#include <llvm/DebugInfo/MSF/MappedBlockStream.h>
#include <llvm/DebugInfo/PDB/Native/DbiStream.h>
#include <llvm/DebugInfo/PDB/Native/ISectionContribVisitor.h>
#include <llvm/DebugInfo/PDB/Native/InfoStream.h>
#include <llvm/DebugInfo/PDB/Native/ModuleDebugStream.h>
#include <llvm/DebugInfo/PDB/Native/PDBFile.h>
#include <llvm/DebugInfo/PDB/Native/SymbolStream.h>
#include <llvm/DebugInfo/PDB/Native/TpiStream.h>
#include <llvm/Object/COFF.h>

#include <map>
#include <stdexcept>

namespace cairn {
namespace {

namespace cv = llvm::codeview;
namespace pdb = llvm::pdb;

void Must(llvm::Error error) {
  if (error) throw std::runtime_error(llvm::toString(std::move(error)));
}

template <typename T>
T Must(llvm::Expected<T> expected) {
  Must(expected.takeError());
  return std::forward<T>(*expected);
}

template <typename Record>
Record As(const cv::CVSymbol& symbol) {
  return Must(cv::SymbolDeserializer::deserializeAs<Record>(symbol));
}

template <typename Record>
Record As(cv::CVType type) {
  return Must(cv::TypeDeserializer::deserializeAs<Record>(type.data()));
}

// The records of the TPI or IPI stream, by index.
class Records {
 public:
  explicit Records(pdb::TpiStream& stream)
      : records_(stream.typeArray().begin(), stream.typeArray().end()) {}

  const cv::CVType* Find(cv::TypeIndex index) const {
    const bool valid = !index.isSimple() && index.toArrayIndex() < records_.size();
    return valid ? &records_[index.toArrayIndex()] : nullptr;
  }

 private:
  std::vector<cv::CVType> records_;
};

// What one unit's line numbers refer to.
struct Sources {
  std::map<uint32_t, std::string_view> files;  // By the offset of their checksum.
  std::map<cv::TypeIndex, PdbLine> inlinees;
};

// Runs the small program that gives an inlined call's addresses and lines.
std::vector<PdbLine> LinesOf(const cv::InlineSiteSym& site, ModuleRange function,
                             Sources& sources) {
  using Op = cv::BinaryAnnotationsOpCode;
  std::vector<PdbLine> lines;
  PdbLine current = sources.inlinees[site.Inlinee];
  ModuleAddress at = function.start;
  bool open = false;
  const auto begin = [&](uint32_t skipped) {
    at = at + skipped;
    if (std::exchange(open, true)) lines.back().range.end = at;
    lines.push_back({{at, at}, current.file, current.number});
  };
  const auto end = [&](uint32_t length) {
    if (std::exchange(open, false)) lines.back().range.end = at + length;
  };
  for (const cv::DecodedAnnotation& step : site.annotations()) {
    switch (step.OpCode) {
      case Op::CodeOffset: at = function.start + step.U1; break;
      case Op::ChangeFile: current.file = sources.files[step.U1]; break;
      case Op::ChangeLineOffset: current.number += step.S1; break;
      case Op::ChangeCodeOffsetAndLineOffset: current.number += step.S1; [[fallthrough]];
      case Op::ChangeCodeOffset: begin(step.U1); break;
      case Op::ChangeCodeLengthAndCodeOffset:  // MSVC counts on from the start of this range.
        begin(step.U2);
        end(step.U1);
        break;
      case Op::ChangeCodeLength:
        end(step.U1);
        at = at + step.U1;
        break;
      default: break;
    }
  }
  return lines;
}

class LlvmPdbFile : public PdbFile, private pdb::ISectionContribVisitor {
 public:
  explicit LlvmPdbFile(Bytes bytes)
      : file_("",
              std::make_unique<llvm::BinaryByteStream>(llvm::ArrayRef(bytes.data(), bytes.size()),
                                                       llvm::endianness::little),
              allocator_) {
    Must(file_.parseFileHeaders());
    Must(file_.parseStreamData());
    guid_ = Must(file_.getPDBInfoStream()).getGuid();
    dbi_ = &Must(file_.getPDBDbiStream());
    if (dbi_->getDebugStreamIndex(pdb::DbgHeaderType::OmapToSrc) != pdb::kInvalidStreamIndex) {
      throw std::runtime_error(
          "its binary was rearranged after linking (OMAP), which Cairn does not read");
    }
    for (const auto& section : dbi_->getSectionHeaders())
      sections_.push_back(section.VirtualAddress);
  }

  Bytes Guid() override { return guid_.Guid; }
  // The age in the info stream grows when tools edit the file.
  uint32_t Age() override { return dbi_->getAge(); }

  std::vector<PdbContribution> Contributions() override {
    dbi_->visitSectionContributions(*this);
    return std::move(contributions_);
  }

  std::vector<PdbPublic> Publics() override {
    std::vector<PdbPublic> publics;
    if (!file_.hasPDBSymbolStream()) return publics;
    for (const cv::CVSymbol& symbol : Must(file_.getPDBSymbolStream()).getSymbolArray()) {
      if (symbol.kind() != cv::S_PUB32) continue;
      const auto record = As<cv::PublicSym32>(symbol);
      publics.push_back({RangeAt(record.Segment, record.Offset, 0).start, record.Name});
    }
    return publics;
  }

  PdbUnit ReadUnit(uint32_t index) override {
    PdbUnit unit;
    if (index == UINT16_MAX) return unit;  // The linker's own padding.
    if (index >= dbi_->modules().getModuleCount()) {
      throw std::runtime_error("its list of object files is damaged");
    }
    const pdb::DbiModuleDescriptor module = dbi_->modules().getModuleDescriptor(index);
    if (module.getModuleName().empty())
      throw std::runtime_error("its list of object files is damaged");
    if (module.getModuleStreamIndex() == pdb::kInvalidStreamIndex) return unit;
    pdb::ModuleDebugStreamRef stream(
        module, Must(file_.safelyCreateIndexedStream(module.getModuleStreamIndex())));
    Must(stream.reload());
    Sources sources;
    ReadFiles(stream, sources);
    for (const cv::DebugSubsectionRecord& part : stream.subsections()) {
      if (part.kind() == cv::DebugSubsectionKind::Lines) ReadLines(part, sources, unit.lines);
      if (part.kind() == cv::DebugSubsectionKind::InlineeLines) ReadInlinees(part, sources);
    }
    ReadFunctions(stream, sources, unit.functions);
    return unit;
  }

 private:
  void visit(const pdb::SectionContrib& part) override {
    contributions_.push_back({RangeAt(part.ISect, part.Off, part.Size), part.Imod});
  }
  void visit(const pdb::SectionContrib2& part) override { visit(part.Base); }

  ModuleRange RangeAt(uint16_t section, uint32_t offset, uint32_t size) const {
    if (section == 0 || section > sections_.size()) return {};
    const ModuleAddress start = ModuleAddress(sections_[section - 1]) + offset;
    return {start, start + size};
  }

  void ReadFiles(const pdb::ModuleDebugStreamRef& stream, Sources& sources) {
    const cv::DebugChecksumsSubsectionRef checksums = Must(stream.findChecksumsSubsection());
    if (!checksums.valid()) return;
    const pdb::PDBStringTable& names = Must(file_.getStringTable());
    for (auto entry = checksums.begin(); entry != checksums.end(); ++entry) {
      sources.files[entry.offset()] = Must(names.getStringForID(entry->FileNameOffset));
    }
  }

  void ReadLines(const cv::DebugSubsectionRecord& part, Sources& sources,
                 std::vector<PdbLine>& lines) const {
    constexpr uint32_t kNumberMask = 0xffffff;
    constexpr uint32_t kFirstHidden = 0xf00f00;  // Such numbers mark code that has no line.
    cv::DebugLinesSubsectionRef table;
    Must(table.initialize(llvm::BinaryStreamReader(part.getRecordData())));
    const cv::LineFragmentHeader& header = *table.header();
    const ModuleRange code = RangeAt(header.RelocSegment, header.RelocOffset, header.CodeSize);
    for (const cv::LineColumnEntry& block : table) {
      for (const cv::LineNumberEntry& line : block.LineNumbers) {
        const uint32_t number = line.Flags & kNumberMask;
        lines.push_back({{code.start + line.Offset, code.end},
                         sources.files[block.NameIndex],
                         number < kFirstHidden ? number : 0});
      }
    }
  }

  static void ReadInlinees(const cv::DebugSubsectionRecord& part, Sources& sources) {
    cv::DebugInlineeLinesSubsectionRef table;
    Must(table.initialize(part.getRecordData()));
    for (const cv::InlineeSourceLine& line : table) {
      sources.inlinees[line.Header->Inlinee] = {
          {}, sources.files[line.Header->FileID], line.Header->SourceLineNum};
    }
  }

  void ReadFunctions(const pdb::ModuleDebugStreamRef& stream, Sources& sources,
                     std::vector<PdbFunction>& functions) {
    size_t depth = 0;
    for (const cv::CVSymbol& symbol : stream.getSymbolArray()) {
      const cv::SymbolKind kind = symbol.kind();
      if (kind == cv::S_GPROC32 || kind == cv::S_LPROC32 || kind == cv::S_GPROC32_ID ||
          kind == cv::S_LPROC32_ID) {
        const auto record = As<cv::ProcSym>(symbol);
        functions.push_back(
            {RangeAt(record.Segment, record.CodeOffset, record.CodeSize), record.Name.str()});
        depth = 0;
      } else if (kind == cv::S_INLINESITE_END && depth > 0) {
        --depth;
      } else if ((kind == cv::S_INLINESITE || kind == cv::S_INLINESITE2) && !functions.empty()) {
        auto site = As<cv::InlineSiteSym>(symbol);
        // The second form has a count of calls before the annotations.
        const size_t extra = kind == cv::S_INLINESITE2 ? sizeof(uint32_t) : 0;
        auto& bytes = site.AnnotationData;
        bytes.erase(bytes.begin(), bytes.begin() + std::min(extra, bytes.size()));
        functions.back().calls.push_back(
            {++depth, NameOf(site.Inlinee), LinesOf(site, functions.back().range, sources)});
      }
    }
  }

  std::string ClassName(cv::TypeIndex index) {
    if (!types_) types_.emplace(Must(file_.getPDBTpiStream()));
    const cv::CVType* type = types_->Find(index);
    if (type == nullptr) return "";
    if (type->kind() == cv::LF_UNION) return As<cv::UnionRecord>(*type).Name.str();
    const bool is_class = type->kind() == cv::LF_CLASS || type->kind() == cv::LF_STRUCTURE;
    return is_class ? As<cv::ClassRecord>(*type).Name.str() : "";
  }

  std::string NameOf(cv::TypeIndex inlinee) {
    if (!ids_) ids_.emplace(Must(file_.getPDBIpiStream()));
    const auto scoped = [](const std::string& scope, llvm::StringRef name) {
      return scope.empty() ? name.str() : scope + "::" + name.str();
    };
    const cv::CVType* id = ids_->Find(inlinee);
    if (id != nullptr && id->kind() == cv::LF_MFUNC_ID) {
      const auto method = As<cv::MemberFuncIdRecord>(*id);
      return scoped(ClassName(method.ClassType), method.Name);
    }
    if (id == nullptr || id->kind() != cv::LF_FUNC_ID) return "";
    const auto function = As<cv::FuncIdRecord>(*id);
    const cv::CVType* scope = ids_->Find(function.ParentScope);
    const bool has_scope = scope != nullptr && scope->kind() == cv::LF_STRING_ID;
    return scoped(has_scope ? As<cv::StringIdRecord>(*scope).String.str() : "", function.Name);
  }

  llvm::BumpPtrAllocator allocator_;
  pdb::PDBFile file_;
  pdb::DbiStream* dbi_ = nullptr;
  cv::GUID guid_{};
  std::vector<uint32_t> sections_;
  std::vector<PdbContribution> contributions_;
  std::optional<Records> types_;
  std::optional<Records> ids_;
};

}  // namespace

PdbFile* OpenWithLlvm(Bytes bytes) { return new LlvmPdbFile(bytes); }

}  // namespace cairn
