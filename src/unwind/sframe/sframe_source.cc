#include "unwind/sframe/sframe_source.h"

#include <array>

#include "base/error.h"
#include "unwind/architecture.h"

namespace cairn {
namespace {

constexpr uint32_t kSframeSegment = 0x6474e554;
constexpr uint16_t kMagic = 0xdee2;
constexpr uint8_t kStartIsRelativeToField = 4;

struct Header {
  uint16_t magic;
  uint8_t version;
  uint8_t flags;
  uint8_t abi;
  int8_t fixed_fp_offset;
  int8_t fixed_return_offset;
  uint8_t auxiliary_bytes;
  uint32_t function_count;
  uint32_t row_count;
  uint32_t row_bytes;
  uint32_t functions_offset;
  uint32_t rows_offset;
};

struct Function {
  ModuleRange range;
  uint64_t first_row = 0;
  uint32_t row_count = 0;
  size_t start_bytes = 1;
  uint32_t repeat_bytes = 0;  // The rows hold for each block of this size, as in a PLT.
  bool signal_frame = false;
  bool flexible = false;
};

int64_t ReadSigned(ByteReader& in, size_t bytes) {
  if (bytes == 1) return in.Read<int8_t>();
  if (bytes == 2) return in.Read<int16_t>();
  if (bytes != 4) in.Reject("unknown size of a word");
  return in.Read<int32_t>();
}

uint32_t ReadUnsigned(ByteReader& in, size_t bytes) {
  const int64_t value = ReadSigned(in, bytes);
  return value & ((uint64_t{1} << 8 * bytes) - 1);
}

class SframeSource : public FunctionTable {
 public:
  SframeSource(Bytes bytes, ModuleAddress address, const Architecture& architecture)
      : bytes_(bytes), address_(address), architecture_(architecture) {
    ByteReader in = At(0);
    header_ = in.Read<Header>();
    if (header_.magic != kMagic || header_.version < 1 || header_.version > 3) {
      in.Reject("unknown version");
    }
    body_ = in.offset() + header_.auxiliary_bytes;
    constexpr std::array<uint64_t, 4> kEntryBytes = {0, 17, 20, 16};
    std::vector<Entry> entries;
    for (uint32_t i = 0; i < header_.function_count; ++i) {
      const uint64_t position = body_ + header_.functions_offset + i * kEntryBytes[header_.version];
      entries.push_back({ReadFunction(position).range.start, position});
    }
    SetEntries(std::move(entries));
  }

 private:
  ByteReader At(uint64_t offset) const {
    ByteReader in(bytes_, ".sframe");
    in.Seek(offset);
    return in;
  }

  Function ReadFunction(uint64_t position) const {
    ByteReader in = At(position);
    const bool is_3 = header_.version == 3;
    const ModuleAddress origin =
        address_ + ((header_.flags & kStartIsRelativeToField) != 0 ? position : 0);
    const ModuleAddress start = origin + (is_3 ? in.Read<int64_t>() : in.Read<int32_t>());
    Function function{{start, start + in.Read<uint32_t>()}};
    function.first_row = body_ + header_.rows_offset + in.Read<uint32_t>();
    if (is_3) in.Seek(function.first_row);
    function.row_count = is_3 ? in.Read<uint16_t>() : in.Read<uint32_t>();
    const auto info = in.Read<uint8_t>();
    function.start_bytes = size_t{1} << (info & 0xf);
    function.signal_frame = is_3 && (info & 0x80) != 0;
    function.flexible = is_3 && (in.Read<uint8_t>() & 0x1f) == 1;
    constexpr uint8_t kPltEntryBytes = 16;
    const uint8_t repeat_bytes = header_.version == 1 ? kPltEntryBytes : in.Read<uint8_t>();
    if ((info & 0x10) != 0)
      function.repeat_bytes = repeat_bytes != 0 ? repeat_bytes : kPltEntryBytes;
    if (is_3) function.first_row = in.offset();
    return function;
  }

  // Undefined if the word is padding, or there is none.
  static Formula ReadFlexible(ByteReader& words, size_t bytes) {
    const uint32_t control = words.done() ? 0 : ReadUnsigned(words, bytes);
    if (control == 0) return {};
    const Register base =
        (control & 1) != 0 ? std::min<uint32_t>(control >> 3, kMaxRegisters) : kCfa;
    const int64_t offset = ReadSigned(words, bytes);
    return (control & 2) != 0 ? Formula::Load(base, offset) : Formula::Value(base, offset);
  }

  static Formula ReadSlot(ByteReader& words, size_t bytes) {
    const int64_t offset = words.done() ? 0 : ReadSigned(words, bytes);
    return offset != 0 ? Formula::Load(kCfa, offset) : Formula();
  }

  Rule ReadRule(ByteReader& in, const Function& function) const {
    const auto info = in.Read<uint8_t>();
    const size_t bytes = size_t{1} << (info >> 5 & 3);
    ByteReader words = in.Slice((info >> 1 & 0xf) * bytes);
    Rule rule{.signal_frame = function.signal_frame, .source = FrameSource::kSframe};
    if (words.done()) return rule;
    Formula fp;
    if (function.flexible) {
      rule.cfa = ReadFlexible(words, bytes);
      rule.return_address = ReadFlexible(words, bytes);
      fp = ReadFlexible(words, bytes);
    } else {
      const Register base = (info & 1) != 0 ? architecture_.sp : architecture_.fp;
      rule.cfa = Formula::Value(base, ReadSigned(words, bytes));
      if (header_.fixed_return_offset == 0) rule.return_address = ReadSlot(words, bytes);
      fp = ReadSlot(words, bytes);
    }
    if (!rule.return_address.defined())
      rule.return_address = architecture_.entry_rule.return_address;
    if (fp.defined()) rule.Save(architecture_.fp, fp);
    // The format says nothing of the other registers that a function saves.
    rule.lost = architecture_.callee_saved & ~Bit(architecture_.fp);
    return rule;
  }

  ModuleRange RangeOf(const Entry& entry) override { return ReadFunction(entry.position).range; }

  void VisitRows(const Entry& entry, ModuleRange wanted, RowVisitor visit) override {
    const Function function = ReadFunction(entry.position);
    wanted = wanted.Within(function.range);
    if (wanted.empty()) return;
    if (function.row_count == 0 && header_.version == 3 && !function.signal_frame) {
      visit(function.range, {.source = FrameSource::kSframe});
    }
    std::vector<std::pair<uint32_t, Rule>> rows;
    for (ByteReader in = At(function.first_row); rows.size() < function.row_count;) {
      const uint32_t start = ReadUnsigned(in, function.start_bytes);
      rows.emplace_back(start, ReadRule(in, function));
    }
    const uint64_t step =
        function.repeat_bytes != 0 ? function.repeat_bytes : function.range.size();
    for (ModuleAddress block = wanted.start - (wanted.start - function.range.start) % step;
         block < wanted.end; block = block + step) {
      for (size_t i = 0; i < rows.size(); ++i) {
        const ModuleRange row{block + rows[i].first,
                              block + (i + 1 < rows.size() ? rows[i + 1].first : step)};
        if (!row.Within(wanted).empty()) visit(row.Within(function.range), rows[i].second);
      }
    }
  }

  Bytes bytes_;
  ModuleAddress address_;
  const Architecture& architecture_;
  Header header_{};
  uint64_t body_ = 0;
};

}  // namespace

std::unique_ptr<RuleSource> OpenSframe(const ElfImage& image) {
  const Section* section = image.FindSection(".sframe");
  const auto range = section != nullptr ? section->range : image.FindProgramHeader(kSframeSegment);
  const Architecture* architecture = ArchitectureOf(image.machine());
  if (!range || architecture == nullptr) return nullptr;
  try {
    return std::make_unique<SframeSource>(image.BytesAt(range->start), range->start, *architecture);
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace cairn
